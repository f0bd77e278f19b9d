"""The public exceptions. Bad data never raises: it gives a finding."""

import difflib
from collections.abc import Iterable


class CorpuslintError(Exception):
    """The run could not be done. The command line prints the message and exits with 2."""


class UsageError(CorpuslintError):
    """An option, a setting or an input cannot be used as given."""


class RunError(CorpuslintError):
    """The machine failed: a stalled mount, a full disk, a broken worker. Running again resumes."""


class BrokenRuleError(CorpuslintError):
    """A rule raised or returned nonsense. This says nothing about the data."""


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence to append to an error, or nothing when no known word is close."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean '{prefix}{nearest[0]}'?" if nearest else ""
