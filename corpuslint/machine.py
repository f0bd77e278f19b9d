"""Turning the machine's failures into one clear error."""

import contextlib
import errno
from collections.abc import Iterator

from corpuslint.errors import RunError


@contextlib.contextmanager
def machine_errors(output: str) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise RunError("The machine ran out of memory. Try fewer --workers.") from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "No space left" in str(error):
            raise RunError(
                f"There is no space left on the disk for {output}. Any earlier report there is whole."
                " Make room, then run the same command again."
            ) from error
        place = f" ({error.filename})" if error.filename else ""
        raise RunError(f"{error.strerror or error}{place}. Run the same command again to resume.") from error
