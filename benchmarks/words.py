"""Wrong, missing and extra words: how many the two rules about the text find, and their false alarms.

    python benchmarks/words.py WORK_DIR MANIFEST... [--asr MODEL...] [--rows N]

A manifest is a CSV with `path`, `text` and `speaker`, and learns from itself alone. Only every third speaker
is reported, since the others were tuned on. If it counts real errors in `wrong_words`, `missing_words` and
`extra_words`, it is checked as it is. Otherwise it is checked twice, with one word spoiled in every second
row of those speakers. Rows that a `verdict` column calls invalidated are left as they are, and counted apart.
A row that goes unchecked counts as missed. Each model of --asr judges N of the same rows by itself.
"""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import corpuslint

OF_TEXT = {"mismatched-transcript", "mismatched-words"}
PLANTED = ("a wrong word", "a missing word", "an extra word")
REAL = ("sound", "1 error", "2 or 3 errors", "2 or 3 errors", "4 or more errors")
SOUND, REJECTED = REAL[0], "rejected"
COUNTS = ["wrong_words", "missing_words", "extra_words"]


def misworded(text: str, kind: str, by_length: dict[int, list[str]], dice: random.Random) -> str:
    """Spoils a word of four letters or more. The new one is as long, and drawn from the corpus's texts."""
    words = text.split()
    places = [place for place, word in enumerate(words) if len(word) >= 4 and word.isalpha()]
    if not places or len(words) < 3:
        return text
    old = words[place := dice.choice(places)]
    new = dice.choice([each for each in by_length[len(old)] if each != old.lower()] or [old])
    words[place : place + 1] = dict(zip(PLANTED, ([new], [], [new, old]), strict=True))[kind]
    return " ".join(words)


def rounds(manifest: Path) -> Iterator[pd.DataFrame]:
    """Yields the rows to check, with the `kind` of each one that is reported."""
    rows = pd.read_csv(manifest, keep_default_na=False, dtype={"speaker": str})
    rows["path"] = [manifest.resolve().parent / each for each in rows["path"]]
    is_reported = rows["speaker"].isin(sorted(set(rows["speaker"]))[::3])
    if COUNTS[0] in rows:
        errors = rows[COUNTS].sum(axis=1).clip(upper=len(REAL) - 1)
        yield rows.assign(kind=errors.map(REAL.__getitem__).where(is_reported))
        return
    is_rejected = pd.Series(rows.get("verdict"), rows.index) == "invalidated"
    rows["kind"] = is_rejected.map({True: REJECTED, False: SOUND}).where(is_reported)
    words = pd.Series([each for each in " ".join(rows["text"]).lower().split() if each.isalpha()])
    by_length, dice = words.groupby(words.str.len()).agg(list).to_dict(), random.Random(0)
    for half in range(2):
        spoiled = rows.copy()
        for turn, row in enumerate(rows.index[rows["kind"] == SOUND][half::2]):
            text = misworded(rows["text"][row], kind := PLANTED[turn % len(PLANTED)], by_length, dice)
            spoiled.loc[row, ["text", "kind"]] = text, kind if text != rows["text"][row] else None
        yield spoiled


def rules_of(rows: pd.DataFrame, folder: Path, **how: str) -> pd.Series:
    folder.mkdir(parents=True, exist_ok=True)
    rows[["path", "text"]].to_csv(folder / "rows.csv", index=False)
    quietly = {"select": "listening", "no_html": True, "no_progress": True, "no_clean": True}
    report = corpuslint.check(folder / "rows.csv", folder / "out", **how, **quietly)
    return report.utterances["rules"].map(set).set_axis(rows.index)


def outcomes(manifest: Path, work: Path, models: list[str], count: int) -> Iterator[pd.DataFrame]:
    for number, rows in enumerate(rounds(manifest)):
        folder, reported = work / f"{manifest.parent.name}-{manifest.stem}-{number}", rows["kind"].dropna()
        rules = rules_of(rows, folder, depth="listen")[reported.index]
        yield pd.DataFrame({"judge": "listening", "kind": reported, "rules": rules})
        some = reported.sample(min(count, len(reported)), random_state=number).sort_index()
        if models:
            yield pd.DataFrame({"judge": "listening, on some", "kind": some, "rules": rules[some.index]})
        for model in models:
            heard = rules_of(rows.loc[some.index], folder / Path(model).name, asr=model, asr_rows="all")
            yield pd.DataFrame({"judge": model, "kind": some, "rules": heard})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("manifests", nargs="+", type=Path)
    parser.add_argument("--asr", nargs="+", default=[])
    parser.add_argument("--rows", type=int, default=100)
    given = parser.parse_args()
    print(
        f"| Corpus | Judge | Rows | Count | By a rule about text | By any rule |\n|---|---|---|{'--:|' * 3}"
    )
    for manifest in given.manifests:
        found = pd.concat(outcomes(manifest, given.work, given.asr, given.rows))
        for (judge, kind), rules in found.groupby(["judge", "kind"])["rules"]:
            shares = rules.map(lambda each: bool(each & OF_TEXT)).mean(), rules.map(bool).mean()
            cells = f"{manifest.parent.name}/{manifest.stem}", judge, kind, str(len(rules))
            print("|", " | ".join([*cells, *map("{:.1%}".format, shares)]), "|", flush=True)


if __name__ == "__main__":
    main()
