"""The vocabulary of `--lang`: the first word on each line of its words.txt."""

from pathlib import Path

import pyarrow as pa

from corpuslint.errors import UsageError


def read_words(lang: str) -> pa.Array:
    path = Path(lang, "words.txt")
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise UsageError(f"--lang: cannot read {path}: {error.strerror}.") from None
    return pa.array([line.split()[0].decode(errors="replace") for line in lines if line.strip()], pa.string())
