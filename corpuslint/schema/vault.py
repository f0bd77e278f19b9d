"""Where a run keeps the secrets that it has cut from its URLs."""

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path

Vault = dict[str, str]  # by how it is shown, each URL as it was given

_in_use: ContextVar[Vault | None] = ContextVar("vault", default=None)
_of_reports: dict[str, Vault] = {}


def vault_in_use() -> Vault:
    """Outside a run, one that nobody keeps."""
    vault = _in_use.get()
    return {} if vault is None else vault


@contextlib.contextmanager
def using_vault(vault: Vault) -> Iterator[None]:
    token = _in_use.set(vault)
    try:
        yield
    finally:
        _in_use.reset(token)


def run_threads(count: int) -> ThreadPoolExecutor:
    """A pool whose threads share the vault in use, which a new thread would otherwise lack."""
    return ThreadPoolExecutor(count, initializer=_in_use.set, initargs=(_in_use.get(),))


def keep_vault_for(report: Path) -> None:
    """So that the report can still play and copy its audio, until another run replaces it."""
    _of_reports[os.path.realpath(report)] = vault_in_use()


def vault_of(report: Path) -> Vault:
    return _of_reports.get(os.path.realpath(report), {})
