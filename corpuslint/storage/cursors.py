"""Audio in the cells of a column. Rows are asked for in order, so the column stays open between them."""

import threading
from collections.abc import Callable
from typing import Protocol

from corpuslint.errors import RunError
from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.schema.locations import Location
from corpuslint.storage.blob import Blob, Heartbeat
from corpuslint.storage.file import path_fault


class Cursor(Protocol):
    def cell(self, row: int) -> bytes | None:
        """Raises ValueError if damage is in the way."""

    def close(self) -> None: ...


class _Open(threading.local):
    column: tuple[str, str] | None = None
    cursor: Cursor


_open = _Open()


def is_arrows_own(error: BaseException) -> bool:
    """Whether Arrow raised it over the content of a file, and did not pass it on from reading that."""
    return not isinstance(error, MemoryError) and not getattr(error, "errno", None)


def close_cursor() -> None:
    if _open.column:
        _open.column = None
        _open.cursor.close()
        del _open.cursor


def cell_blob(location: Location, beat: Heartbeat, start: Callable[[str, str], Cursor]) -> Blob:
    """`start` gets the path and the address, which must change when the file does."""
    column = (location.path or "", location.address or "")
    try:
        if column != _open.column:
            close_cursor()
            _open.cursor, _open.column = start(*column), column
        cell = _open.cursor.cell(location.byte_offset or 0)
    except ValueError as error:
        raise AudioFault(
            Fault.DAMAGED, f"The shard is damaged where this row's audio lies: {error}"
        ) from None
    except OSError as error:
        close_cursor()
        raise path_fault(error) from None
    except RunError:
        close_cursor()
        raise
    if cell is None:
        raise AudioFault(Fault.MISSING, "the cell holds no audio")
    beat()
    return Blob(memoryview(cell), len(cell), beat)
