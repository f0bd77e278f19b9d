"""Deciding whose fault a crash, a stall or an I/O error is: the file's, or the machine's."""

from collections.abc import Callable
from typing import Any

from corpuslint.errors import RunError
from corpuslint.measure.children import ChildFailure, Children, Crash, Stall
from corpuslint.schema.jobs import FILE_STATUS, READING, JobKind
from corpuslint.schema.locations import COMMAND, Job, job_of
from corpuslint.schema.urls import hidden, is_url
from corpuslint.storage.files import Known
from corpuslint.storage.retrying import attempts

_FAILED_STARTS = 3
_FEW_FILES = 500


class Supervisor:
    """The supervisor retries what fails. `blame` makes the result for an item at fault, from the reason."""

    def __init__(
        self,
        children: Children,
        kind: JobKind,
        timeout: float,
        blame: Callable[[Any, str], Any],
        known: Known | None = None,
    ) -> None:
        self._children, self._kind, self._timeout, self._blame = children, kind, timeout, blame
        self._known = known or Known()

    def run(self, items: list[Any]) -> list[Any]:
        results: list[Any] = []
        failed_starts = 0
        while len(results) < len(items):
            rest = items[len(results) :]
            try:
                results += self._ask(self._kind, rest)
            except ChildFailure as failure:
                if failure.position >= 0:
                    results += self.run(rest[: failure.position])
                    results.append(self._settle(rest[failure.position], failure))
                elif (failed_starts := failed_starts + 1) > _FAILED_STARTS:
                    raise RunError(f"The decoder process does not start: {failure.detail}") from None
        return results

    def _ask(self, kind: JobKind, items: list[Any]) -> list[Any]:
        with self._children.borrow(is_brief=kind == FILE_STATUS and len(items) < _FEW_FILES) as child:
            return child.ask(kind, items, self._timeout, self._known)

    def _settle(self, item: Any, failure: ChildFailure) -> Any:
        """Tries the item alone. It is blamed if it fails twice although its bytes can be read plainly."""
        job = job_of(item)
        is_command = job.location.storage == COMMAND
        if is_command and isinstance(failure, Stall):
            return self._blame(item, f"its command made {failure.detail}, and was ended")
        strikes = 0

        def is_to_blame(failure: ChildFailure) -> bool:
            nonlocal strikes
            if isinstance(failure, Crash | Stall) and failure.position >= 0:
                strikes += is_command or self._is_readable(job)
            return strikes == 2

        def ask_alone() -> Any:
            try:
                return self._ask(self._kind, [item])[0]
            except ChildFailure as again:
                if not is_to_blame(again):
                    raise
                what = "stalls on it" if isinstance(again, Stall) else "crashes on it"
                return self._blame(item, f"the decoder {what} ({again.detail})")

        is_to_blame(failure)
        try:
            return attempts()(ask_alone)
        except ChildFailure as last:
            failure = last
        path = hidden(job.location.path or "A command")
        culprit = "the server, the network or the credentials" if is_url(path) else "the disk or the mount"
        raise RunError(
            f"{path} keeps failing: {failure.detail}. That is {culprit}, not the data, so no row was dropped."
            " Run the same command again to resume."
        )

    def _is_readable(self, job: Job) -> bool:
        if self._kind == FILE_STATUS:
            return False
        try:
            self._ask(READING, [job])
        except ChildFailure:
            return False
        return True
