"""Wording that the notes of a run and the views of its report share."""

_NAMES_LISTED = 10


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: list[str]) -> str:
    shown = ", ".join(name[:80] for name in names[:_NAMES_LISTED])
    return f"{shown} and {len(names) - _NAMES_LISTED:,} more" if len(names) > _NAMES_LISTED else shown
