"""Making the next requests while one answer is used, so that their round trips overlap."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from queue import SimpleQueue
from time import perf_counter
from typing import Any, Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Answer = TypeVar("Answer")
_SLOW_IN_A_ROW = 3  # one slow call may only have lost the CPU
_FEWEST, _BACKLOG = 16, 4


class Ahead(Generic[Key, Answer]):
    """Calls `ask`. Once calls take over `slow` seconds, threads ask for the keys that are expected next.

    There are enough of them for an answer every eighth of that time, up to `most`. Where calls are quick,
    as on a local disk, no thread starts. Threads call `ask_aside`, if that has to differ. `allowance` gives
    the seconds that an answer may take on top, for its size.
    """

    def __init__(
        self,
        ask: Callable[[Key], Answer],
        slow: float,
        most: int = _FEWEST,
        ask_aside: Callable[[Key], Answer] | None = None,
        allowance: Callable[[Answer], float] = lambda answer: 0,
    ) -> None:
        self._allowance = allowance
        self._ask, self._ask_aside, self._slow, self._most = ask, ask_aside or ask, slow, most
        self._backlog = _BACKLOG if slow else 1  # of keys for each thread
        self._slow_calls = self._depth = self._threads = 0
        self._coming: Iterator[Key] = iter(())
        self._asked: dict[Key, SimpleQueue[Any]] = {}
        self._waiting: SimpleQueue[tuple[Key, SimpleQueue[Any]]] = SimpleQueue()

    def expect(self, keys: Iterable[Key]) -> None:
        """Each must then be asked for, in this order. They may lie elsewhere, so the first is timed anew."""
        self._coming, self._asked, self._depth = iter(keys), {}, 0 if self._slow else self._most

    def is_quick(self) -> bool:
        """If so, a caller may leave expected keys out, and get their answers in a way of its own."""
        return not (self._depth or self._slow_calls)

    def doubt(self) -> None:
        """That way was slow, so the next calls should come here and be timed."""
        self._slow_calls += 1

    def __call__(self, key: Key) -> Answer:
        if not self._depth:
            start, allowed = perf_counter(), self._slow
            try:
                answer = self._ask(key)
                allowed += self._allowance(answer)
                return answer
            finally:
                if (seconds := perf_counter() - start) > allowed:
                    self._note_slow(key, seconds)
                else:
                    self._slow_calls = 0
        # In bursts, since waking a thread for one call costs more than the call.
        if (room := self._depth * self._backlog - len(self._asked)) > self._depth * (self._backlog // 2):
            for coming in itertools.islice(self._coming, room):
                if coming not in self._asked:
                    self._send_for(coming)
        if key not in self._asked:
            return self._ask(key)
        answer, error = self._asked.pop(key).get()
        if error:
            raise error
        return answer

    def _note_slow(self, key: Key, seconds: float) -> None:
        self._slow_calls += 1
        if self._slow_calls >= _SLOW_IN_A_ROW and key in self._coming:  # which skips those up to it
            self._depth = min(max(int(8 * seconds / self._slow), _FEWEST), self._most)

    def _send_for(self, key: Key) -> None:
        if self._threads < min(len(self._asked) + 1, self._depth):
            with contextlib.suppress(RuntimeError):  # a limit on threads only makes it slower
                threading.Thread(target=self._serve, daemon=True).start()
                self._threads += 1
        if self._threads:
            self._asked[key] = SimpleQueue()
            self._waiting.put((key, self._asked[key]))

    def _serve(self) -> None:
        """An executor's futures would cost more than the calls."""
        while True:
            key, reply = self._waiting.get()
            try:
                reply.put((self._ask_aside(key), None))
            except BaseException as error:
                reply.put((None, error))
