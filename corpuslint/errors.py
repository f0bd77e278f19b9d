"""The public exceptions. Bad data never raises: it gives a finding."""

import contextlib
import difflib
import errno
import os
from collections.abc import Iterable, Iterator


class CorpuslintError(Exception):
    """The run could not be done. The command line prints the message and exits with 2."""


class UsageError(CorpuslintError):
    """An option, a setting or an input cannot be used as given."""


class RunError(CorpuslintError):
    """The machine failed: a stalled mount, a full disk, a broken worker. Running again resumes."""


class NoRoomError(RunError):
    """What is to be written would not fit on the disk."""


class BrokenRuleError(CorpuslintError):
    """A rule raised or returned nonsense. This says nothing about the data."""


def own_fault(error: Exception) -> str:
    return (
        f"corpuslint itself failed ({error!r}). Please report it, with the output of a run with"
        " CORPUSLINT_DEBUG=1."
    )


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence to append to an error, or nothing when no known word is close."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean '{prefix}{nearest[0]}'?" if nearest else ""


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "No space left" in str(error)


@contextlib.contextmanager
def machine_errors(output: str) -> Iterator[None]:
    """Turns a failure of the machine into one clear error."""
    try:
        yield
    except MemoryError as error:
        raise RunError("The machine ran out of memory. Try fewer --workers.") from error
    except OSError as error:
        if is_disk_full(error):
            raise RunError(
                f"There is no space left on the disk for {output}. Any earlier report there is whole."
                " Make room, then run the same command again."
            ) from error
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS) and error.filename:
            raise UsageError(
                f"{error.filename}: {os.strerror(error.errno).lower()}. Make it writable, or write elsewhere"
                " with --output or --cache-dir."
            ) from error
        place = f" ({error.filename})" if error.filename else ""
        raise RunError(f"{error.strerror or error}{place}. Run the same command again to resume.") from error


def first_line(error: Exception) -> str:
    """Returns what a library's exception says, cut to fit into a message of ours."""
    lines = str(error).strip().splitlines()
    return (lines[0][:300] if lines else type(error).__name__).rstrip(".")
