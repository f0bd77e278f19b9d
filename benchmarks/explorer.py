"""How quickly `corpuslint explore` answers on a large report, beside pandas doing the same in one run.

    python benchmarks/explorer.py WORK_DIR [ROWS]

ROWS is 1,440,000 by default, for which WORK_DIR needs 3 GB. Nothing else should be running.
"""

import sys
from pathlib import Path

import numpy as np
from corpora import Corpus
from processes import corpuslint

_POOL, _ROWS_OF_A_SPEAKER, _CHARACTERS = 2000, 100, 70
_LETTERS = (
    "абвгдеёжзийклмнопрстуфхцчшщыэюя",
    "aáàảãạăắbcdđeéêếghiíklmnoóôơpqrstuúưvxy",
    "αάβγδεέζηήθιίκλμνξοόπρστυύφχψω",
    "abcçdefgğhıijklmnoöprsştuüvyz",
)


def words_of(letters: str) -> list[str]:
    random = np.random.default_rng(0)
    return ["".join(random.choice(list(letters), random.integers(2, 10))) for _ in range(20_000)]


def large_report(work: Path, rows: int) -> Path:
    """No transcript is ASCII, and nearly every row has a finding, since the rows share 2,000 clips."""
    report, data = work / f"explore-{rows}", work / f"explore-data-{rows}"
    if (report / "summary.json").exists():
        return report
    clips, random = Corpus(work, _POOL, _POOL).paths.read_text().split(), np.random.default_rng(0)
    texts = [" ".join(random.choice(words_of(letters), 600_000)) for letters in _LETTERS]
    data.mkdir(parents=True, exist_ok=True)
    with (
        (data / "text").open("w", encoding="utf-8") as text,
        (data / "wav.scp").open("w") as audio,
        (data / "utt2spk").open("w") as speakers,
    ):
        for row, start in enumerate(random.integers(0, 3_000_000, rows).tolist()):
            speaker = f"speaker{row // _ROWS_OF_A_SPEAKER:05}"
            name, words = f"{speaker}-{row:08}", texts[row % len(texts)][start : start + _CHARACTERS]
            print(name, words.strip().capitalize(), file=text)
            print(name, clips[row % _POOL], file=audio)
            print(name, speaker, file=speakers)
    corpuslint(data, "--ignore", "conflicting-transcripts", "-o", report)
    return report


if __name__ == "__main__":
    large_report(Path(sys.argv[1]).resolve(), int(sys.argv[2]))
