"""The names in an output dir."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path

SUMMARY, REJECTED_FILE, PAGE_FILE = "summary.json", "rejected.csv", "report.html"
UTTERANCES_FILE, FINDINGS_FILE = "utterances.parquet", "findings.parquet"
TOP_FILES = (SUMMARY, UTTERANCES_FILE, FINDINGS_FILE, REJECTED_FILE, PAGE_FILE)
SEGMENTS_FILE, LEFT_OUT_FILE = "segments.csv", "left-out.csv"
SEGMENT_FILES = (SUMMARY, SEGMENTS_FILE, LEFT_OUT_FILE)
# These three are in the evidence.
MARKS_FILE, ACCEPTED_FILE, ALPHABET_COPY = "marks.parquet", "accepted.parquet", "alphabet.txt"
CLEAN, EVIDENCE = "clean", "evidence"
CACHE, CONVERTED_AUDIO = ".cache", "audio"
CARD_FILE, UNEXPORTED_FILE = "README.md", "left-out.tsv"  # a pattern for the parts of an export takes neither
EXPORT_STATE = ".corpuslint-export"
STAGING = ".corpuslint-staging"  # a name that nobody else uses, since a leftover is removed unseen
_UNTIDY = frozenset(("", ".", ".."))


def our_places(folder: Path, names: Iterable[object], anywhere: bool = False) -> list[str]:
    """Keeps the names, which may be a stranger's, that are where a run publishes and behind no link.

    An export publishes `anywhere` in its folder, which only the user can name.
    """

    @functools.cache
    def is_ours(inner: str) -> bool:
        parts = inner.split("/")
        is_plain = "\0" not in inner and not _UNTIDY.intersection(parts)
        is_in_place = is_plain and (anywhere or parts[0] in (CLEAN, EVIDENCE))
        return is_in_place and os.path.realpath(folder / inner) == str(folder / inner)

    def is_place(name: str) -> bool:
        inner, slash, last = name.rpartition("/")
        if last in _UNTIDY or "\0" in last:
            return False
        if slash:
            return is_ours(inner)
        return is_real and (anywhere or name in (*TOP_FILES, *SEGMENT_FILES, CLEAN, EVIDENCE))

    is_real = os.path.realpath(folder) == str(folder)
    return [name for name in names if isinstance(name, str) and is_place(name)]
