"""Making the next requests while one answer is used, so that their round trips overlap."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Answer = TypeVar("Answer")
_AT_ONCE = 16


class Ahead(Generic[Key, Answer]):
    """Calls `ask`, and has done so already for a key that was expected."""

    def __init__(self, ask: Callable[[Key], Answer]) -> None:
        self._ask = ask
        self._pool = ThreadPoolExecutor(_AT_ONCE)  # no thread starts until something is expected
        self._coming: Iterator[Key] = iter(())
        self._asked: dict[Key, Future[Answer]] = {}

    def expect(self, keys: Iterable[Key]) -> None:
        self._coming, self._asked = iter(dict.fromkeys(keys)), {}

    def __call__(self, key: Key) -> Answer:
        for coming in itertools.islice(self._coming, _AT_ONCE - len(self._asked)):
            self._asked[coming] = self._pool.submit(self._ask, coming)
        asked = self._asked.pop(key, None)
        return asked.result() if asked else self._ask(key)
