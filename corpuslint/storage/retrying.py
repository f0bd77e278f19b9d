"""The one policy of retries and time-outs, for requests and for a failing mount."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tenacity

_ATTEMPTS, _ATTEMPTS_WHEN_THROTTLED, _STALLS = 5, 10, 2
_FIRST_PAUSE, _LONGEST_PAUSE, _JITTER = 0.25, 4, 0.25
LONGEST_WAIT = 330  # seconds, over all the pauses of one request. The Hub counts them for five minutes


class Failure(Exception):
    """Another attempt may go better."""

    is_stall = False
    retry_after = 0.0  # seconds, where a server has named them


def attempts() -> "tenacity.Retrying":
    """Raises the last failure when it gives up."""
    import tenacity  # only a run with a URL or a failure pays for it

    backoff = tenacity.wait_exponential(_FIRST_PAUSE, _LONGEST_PAUSE) + tenacity.wait_random(0, _JITTER)
    stalls: set[int] = set()

    def last_failure(state: tenacity.RetryCallState) -> Failure:
        failure = state.outcome.exception() if state.outcome else None
        assert isinstance(failure, Failure)
        return failure

    def pause(state: tenacity.RetryCallState) -> float:
        return last_failure(state).retry_after + backoff(state)

    def gives_up(state: tenacity.RetryCallState) -> bool:
        failure = last_failure(state)
        if failure.is_stall:
            stalls.add(state.attempt_number)
        return (
            state.attempt_number >= (_ATTEMPTS_WHEN_THROTTLED if failure.retry_after else _ATTEMPTS)
            or len(stalls) >= _STALLS
            or state.idle_for + failure.retry_after > LONGEST_WAIT
        )

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Failure), wait=pause, stop=gives_up, reraise=True
    )


class _Patience:
    """Counts this process's requests, since a decoder that waits for one has not stalled."""

    def __init__(self) -> None:
        self.timeout = 60.0  # how long a server may be silent
        self.watch: Callable[[int], None] = lambda count: None
        self._count, self._lock = 0, threading.Lock()

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        self._add(1)
        try:
            yield
        finally:
            self._add(-1)

    def _add(self, step: int) -> None:
        with self._lock:
            self._count += step
            self.watch(self._count)


patience = _Patience()
