"""URLs, and keeping their passwords and signatures out of everything that is written about a run."""

import contextlib
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path

import xxhash

Secrets = dict[str, str]  # by how it is shown, each URL as it was given

_in_use: ContextVar[Secrets | None] = ContextVar("secrets", default=None)
_of_reports: dict[str, Secrets] = {}

SCHEME = r"^[a-z][a-z0-9+]+://"
MAY_HOLD_SECRET = r":\\?/\\?/.*[?@]"
_IS_URL = re.compile(SCHEME)
# JSON may escape the slashes.
_URL = re.compile(
    r"""(?P<scheme>\b[A-Za-z][A-Za-z0-9+]{1,15}:(?:\\?/){2})(?P<user>[^\s/?"<>]{1,2000}@)?"""
    # A path may have spaces, if a query shows where it ends.
    r"""(?P<place>(?:(?!://)[^?"<>\t\n]){0,2000}+(?=\?[\w.-])|[^\s?"<>]*)(?:\?(?P<query>[^\s"<>]*))?"""
)
_SECRET = re.compile(r"(?i)sig|token|key|cred|secret|auth|pass|policy|jwt|hmac|^(code|sas|st|md5|hash)$")
_NAME_LIKE_A_QUERY = re.compile(r"(?:^|/)[^/.?]*\?(\w+)=[\w-]*\.[a-z]\w{2,3}$")  # watch?v=abc.wav
_OF_A_SIGNATURE = re.compile(r"(?i)^x-(amz|goog|oss)-|expir|^(s[a-z]{1,4}|e|googleaccessid)$")


def secrets_in_use() -> Secrets:
    """Returns the secrets of the current run. Outside a run, nobody keeps them."""
    secrets = _in_use.get()
    return {} if secrets is None else secrets


@contextlib.contextmanager
def using_secrets(secrets: Secrets) -> Iterator[None]:
    token = _in_use.set(secrets)
    try:
        yield
    finally:
        _in_use.reset(token)


def run_threads(count: int) -> ThreadPoolExecutor:
    """Returns a pool whose threads share the secrets in use, which a new thread would otherwise lack."""
    return ThreadPoolExecutor(count, initializer=_in_use.set, initargs=(_in_use.get(),))


def keep_secrets_for(report: Path) -> None:
    """Keeps the secrets, so that the report can play and copy its audio until another run replaces it."""
    _of_reports[os.path.realpath(report)] = secrets_in_use()


def secrets_of_report(report: Path) -> Secrets:
    return _of_reports.get(os.path.realpath(report), {})


def is_url(path: str) -> bool:
    return not path.startswith("/") and _IS_URL.match(path) is not None


def is_on_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def without_query(path: str) -> str:
    return path.partition("?")[0] if is_on_web(path) else path


def has_ending(path: str, endings: str | tuple[str, ...]) -> bool:
    """Ignores letter case, and the query of a URL."""
    return (without_query(path) if "?" in path else path).lower().endswith(endings)


def escaped(route: str) -> str:
    """Escapes a file's path for use in a URL. A query such as ?key=value stays one."""
    named = _NAME_LIKE_A_QUERY.search(route)
    parts = r"()[%#?]" if named and not _SECRET.search(named[1]) else r"(\?[\w.-]+=.*)|[%#?]"
    return re.sub(parts, lambda found: found[1] or f"%{ord(found[0]):X}", route)


def _is_of_signature(name: str) -> bool:
    return bool(_SECRET.search(name) or _OF_A_SIGNATURE.search(name))


def _hide(url: re.Match[str]) -> str:
    fields = [field.partition("=") for field in (url["query"] or "").split("&")]
    is_signed = any(_SECRET.search(name) for name, _, _ in fields)
    has_password = url["user"] and (":" in url["user"] or url["scheme"].lower().startswith("http"))
    if not is_signed and not has_password:
        return url[0]
    shown = url["scheme"] + ("" if has_password else url["user"] or "") + url["place"]
    if not is_signed:
        shown += f"?{url['query']}" if url["query"] else ""
    # What else the query says may tell two clips apart.
    elif (rest := [each for each in fields if not _is_of_signature(each[0])]) or " " in shown:
        shown += "?" + xxhash.xxh32_hexdigest(repr(rest).encode())
    secrets = secrets_in_use()
    secrets[shown] = url[0]
    if has_password:
        host = url["place"].partition("/")[0]
        secrets[url["scheme"] + host] = url["scheme"] + url["user"] + host
    return shown


def hidden(text: str) -> str:
    """Removes the password and the signed query from every URL in the text."""
    return _URL.sub(_hide, text)


def has_secrets() -> bool:
    return bool(secrets_in_use())


def revealed(text: str) -> str:
    """Undoes `hidden`, in the run that hid the text."""
    secrets = secrets_in_use()
    return _URL.sub(lambda url: secrets.get(url[0], url[0]), text) if secrets else text


def openable(path: str) -> str:
    """Undoes `hidden` for a path. A password also serves the other paths on its host."""
    secrets = secrets_in_use()
    if path in secrets or not is_url(path):
        return secrets.get(path, path)
    origin = "/".join(path.split("/", 3)[:3])
    return secrets.get(origin, origin) + path[len(origin) :]
