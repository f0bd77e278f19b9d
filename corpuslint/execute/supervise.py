"""Deciding whose fault a crash, a stall or an I/O error is: the file's, or the machine's."""

import time
from collections.abc import Callable
from typing import Any

from corpuslint.errors import RunError
from corpuslint.execute.children import ChildFailure, Children, Crash, Stall
from corpuslint.model.facts import Job, runs_a_shell

_PAUSES = (0.2, 1.0, 3.0)  # before each retry on a failing mount


def job_of(item: Any) -> Job:
    return Job(item) if isinstance(item, str) else getattr(item, "job", item)


class Supervisor:
    """`blame` makes the result for an item that is at fault, from the reason."""

    def __init__(
        self, children: Children, kind: str, timeout: float, blame: Callable[[Any, str], Any]
    ) -> None:
        self._children, self._kind, self._timeout, self._blame = children, kind, timeout, blame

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
                elif (failed_starts := failed_starts + 1) > len(_PAUSES):
                    raise RunError(f"The decoder process does not start: {failure.detail}") from None
        return results

    def _ask(self, kind: str, items: list[Any]) -> list[Any]:
        with self._children.borrow() as child:
            return child.ask(kind, items, self._timeout)

    def _settle(self, item: Any, failure: ChildFailure) -> Any:
        """Try the item alone. It is blamed if it fails twice although its bytes can be read plainly."""
        job = job_of(item)
        is_command = runs_a_shell(job.opener)
        if is_command and isinstance(failure, Stall):
            return self._blame(item, f"its command made {failure.detail}, and was ended")
        strikes = 0
        for pause in (*_PAUSES, None):
            if (
                isinstance(failure, Crash | Stall)
                and failure.position >= 0
                and (is_command or self._is_readable(job))
            ):
                strikes += 1
                if strikes == 2:
                    what = "stalls on it" if isinstance(failure, Stall) else "crashes on it"
                    return self._blame(item, f"the decoder {what} ({failure.detail})")
            elif pause:
                time.sleep(pause)
            if pause:
                try:
                    return self._ask(self._kind, [item])[0]
                except ChildFailure as again:
                    failure = again
        raise RunError(
            f"{job.path or 'A command'} keeps failing: {failure.detail}. That is the disk or the mount, not"
            " the data, so no row was dropped. Run the same command again to resume."
        )

    def _is_readable(self, job: Job) -> bool:
        if self._kind == "status":
            return False
        try:
            self._ask("read", [job])
        except ChildFailure:
            return False
        return True
