"""What a recogniser finds by itself, with no listening, and how many sound rows it flags.

    python benchmarks/second_opinion.py MODEL MANIFEST...

The model hears each corpus once. Its text then serves as pred_text, while each fault is planted in every
row, a tenth of the corpus at a time.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from accuracy import FOLDS
from numpy.typing import NDArray

import corpuslint

RULE = "mismatched-transcript"
QUIETLY = {"select": RULE, "no_html": True, "no_progress": True, "no_clean": True}


def spoiled(texts: list[str]) -> dict[str, list[str]]:
    """The other text is that of the row nearest in length that says something else."""
    others = [
        min((each for each in texts if each != text), key=lambda each: abs(len(each) - len(text)))
        for text in texts
    ]
    return {
        "Another row's text": others,
        "Half the text": [text[: len(text) // 2 or 1] for text in texts],
        "A text appended": [f"{text} {other}" for text, other in zip(texts, others, strict=True)],
    }


def flagged(report: corpuslint.Report) -> NDArray[np.bool_]:
    return report.utterances["rules"].map(len).to_numpy() > 0


def share_found(sound: list[str], wrong: list[str], heard: list[str], folder: Path) -> float:
    found = 0
    for fold in range(FOLDS):
        texts = list(sound)
        texts[fold::FOLDS] = wrong[fold::FOLDS]
        records = (
            {"path": "a.wav", "text": one, "pred_text": other}
            for one, other in zip(texts, heard, strict=True)
        )
        (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
        report = corpuslint.check(folder / "rows.jsonl", folder / "planted", depth="manifest", **QUIETLY)
        found += flagged(report)[fold::FOLDS].sum()
    return found / len(sound)


def main(model: str, *manifests: str) -> None:
    print("| Corpus | Rows | Median `cer` | Sound rows flagged |", " | ".join(spoiled(["a", "b"])), "|")
    for manifest in manifests:
        with tempfile.TemporaryDirectory() as name:
            report = corpuslint.check(
                manifest, f"{name}/out", asr=model, asr_rows="all", depth="decode", **QUIETLY
            )
            rows = report.utterances
            texts, heard = list(rows["transcript"]), list(rows["heard"])
            shares = [share_found(texts, wrong, heard, Path(name)) for wrong in spoiled(texts).values()]
            figures = " | ".join(f"{each:.0%}" for each in (flagged(report).mean(), *shares))
        print(f"| {manifest} | {len(rows)} | {rows['cer'].median():.2f} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[2:] else sys.exit(__doc__)
