"""Single requests to each kind of server, and whether a reply is what was asked for.

`buckets.py` repeats those that fail.
"""

import functools
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import xxhash

from corpuslint.errors import UsageError
from corpuslint.schema.urls import escaped, has_ending, hidden

_WEB_PAGE = "the server sent a web page in place of the file"
_CONTENT_RANGE = re.compile(r"bytes[ =](\d+)-(\d+)/(\d+|\*)")


class BadReply(Exception):
    """The server has reported success, and sent something else."""


class Relayed(Exception):
    """Carries its cause past a library that would try the request again by itself."""


class Entry(NamedTuple):
    is_folder: bool
    size: int = 0
    version: int | None = None  # changes with the content, if the server tells


def _version_of(tag: object) -> int | None:
    return xxhash.xxh3_64_intdigest(str(tag).encode()) >> 1 if tag else None


def _range_headers(start: int, end: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_encoded(self) -> bool:
        """If it is, its headers count the packed bytes, and the body has been unpacked."""
        return self.headers.get("Content-Encoding", "") not in ("", "identity")

    @property
    def _range(self) -> re.Match[str] | None:
        return None if self.is_encoded else _CONTENT_RANGE.match(self.headers.get("Content-Range", ""))

    @property
    def size(self) -> int | None:
        """Returns that of the whole object, if the headers tell."""
        stated = self._range[3] if self._range else self.headers.get("Content-Length", "")
        return int(stated) if stated.isdecimal() and not self.is_encoded else None

    def content(self, start: int, end: int, size: int) -> bytes:
        """Returns the bytes from `start` to `end`, the first of them, or the whole object of that size."""
        if not (stated := self._range):
            if len(self.body) == size or (self.status == 206 and len(self.body) == end - start):
                return self.body
        elif self.size not in (None, size):
            raise BadReply(f"the object had {size:,} bytes, and now has {self.size:,}")
        elif 0 < len(self.body) == int(stated[2]) + 1 - int(stated[1]):
            if int(stated[1]) == 0 and len(self.body) == size:
                return self.body
            if int(stated[1]) == start:
                return self.body[: end - start]
        raise BadReply(f"the server sent {len(self.body):,} bytes that are not the {end - start:,} asked for")


_PACKAGES = {
    **dict.fromkeys(("s3", "s3a"), ("s3fs", "s3")),
    **dict.fromkeys(("gs", "gcs"), ("gcsfs", "gcs")),
    **dict.fromkeys(("http", "https"), ("aiohttp", "http")),
    "hf": ("huggingface_hub", "hf"),
}
_VERSION_KEYS = ("ETag", "etag", "generation", "xet_hash", "Last-Modified", "LastModified", "mtime", "modify")


def _require_system(url: str) -> None:
    import fsspec  # only a run with a URL pays for it

    scheme = url.partition(":")[0]
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        if scheme not in _PACKAGES:
            raise UsageError(f"{scheme}:// needs another package. {error}.") from None
        package, extra = _PACKAGES[scheme]
        raise UsageError(
            f"{scheme}:// needs the package {package} (the `{extra}` extra). Run: pip install {package}"
        ) from None
    except ValueError:
        raise UsageError(f"{hidden(url)}: fsspec knows no URLs that start with {scheme}://.") from None


def _entry(details: dict[str, Any]) -> Entry:
    tag = next(filter(None, map(details.get, _VERSION_KEYS)), None)
    if not tag and str(details.get("ContentType")).startswith("text/html"):  # S3 tags every object
        raise BadReply(_WEB_PAGE)
    return Entry(details["type"] == "directory", details.get("size") or 0, _version_of(tag))


def _is_plain_route(route: str) -> bool:
    """A server's listing must not lead out of its folder."""
    return not {"", ".", ".."} & set(route.split("/"))


class System:
    """One URL of a file system of fsspec. Only what is known to be absent raises FileNotFoundError."""

    has_timeout = False

    def __init__(self, url: str, timeout: float) -> None:
        _require_system(url)
        self._url, self._timeout = url, timeout

    def _options(self) -> dict[str, Any]:
        return {}

    def _system(self) -> Any:
        from fsspec.core import url_to_fs

        # To fsspec, :: chains further systems. Here the URL gives only options, such as the host.
        return url_to_fs(self._url.replace("::", "__"), **self._options(), use_listings_cache=False)[0]

    @property
    def _path(self) -> str:
        from fsspec.core import strip_protocol

        return strip_protocol(self._url)

    def entry(self) -> Entry:
        system = self._system()
        details = system.info(self._path)
        if details["type"] != "directory" and details.get("size") is None:
            details["size"] = len(system.cat_file(self._path))
        return _entry(details)

    def entries(self, recursive: bool) -> dict[str, Entry]:
        system, top = self._system(), self._path.rstrip("/") + "/"
        found = system.find(self._path, detail=True).values() if recursive else system.ls(self._path, True)
        return {
            name: _entry(each)
            for each in found
            if each["name"].startswith(top)
            and _is_plain_route(name := each["name"].removeprefix(top).rstrip("/"))
            and (each["type"] == "directory" or not each["name"].endswith("/"))
        }

    def read(self, start: int, end: int, size: int) -> Reply:
        # There are no headers to tell that the object is longer than it was said to be, so ask past its end.
        return Reply(206, {}, self._system().cat_file(self._path, start=start, end=end + (end == size)))


class S3(System):
    has_timeout = True

    def _options(self) -> dict[str, Any]:
        from fsspec.config import conf

        timeouts = dict.fromkeys(("connect_timeout", "read_timeout"), self._timeout)
        configured = conf.get("s3", {}).get("config_kwargs", {})
        return {"config_kwargs": configured | timeouts | {"retries": {"total_max_attempts": 1}}}

    def _system(self) -> Any:
        system = super()._system()
        system.retries = 1  # s3fs and botocore would each multiply our attempts, and ignore Retry-After
        return system


def _silence_limit(timeout: float) -> Any:
    """Returns a time-out for aiohttp, under which a slow transfer may take as long as it needs."""
    import aiohttp

    return aiohttp.ClientTimeout(sock_connect=timeout, sock_read=timeout)


async def _only_once(request: Any, send: Any) -> Any:
    """gcsfs would multiply our attempts, ignore Retry-After, and log a traceback."""
    import aiohttp

    try:
        response = await send(request)
        if response.status in (401, 408, 429) or response.status >= 500:
            response.raise_for_status()
    except aiohttp.ClientError as error:
        raise Relayed from error
    return response


class Gcs(System):
    has_timeout = True

    def _options(self) -> dict[str, Any]:
        from fsspec.config import conf

        session = (conf.get("gs", {}) | conf.get("gcs", {})).get("session_kwargs", {})
        return {
            "requests_timeout": _silence_limit(self._timeout),
            "session_kwargs": session | {"middlewares": (_only_once,)},
        }


_ABSENT, _THROTTLED, _FORBIDDEN, _NO_SUCH_RANGE = (404, 410), (429, 503), 403, 416
_FURTHEST = (1 << 31) - 1  # that every server can parse
_GLIMPSE_BYTES = 512
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<")


def _is_html(reply: Reply) -> bool:
    return reply.headers.get("Content-Type", "").lower().startswith("text/html")


class Web(System):
    """A web server. fsspec's own calls hide the headers that tell a slip from the object."""

    has_timeout = True

    def _options(self) -> dict[str, Any]:
        return {"timeout": _silence_limit(self._timeout)}

    def entry(self) -> Entry:
        import aiohttp

        try:
            reply, is_folder = self._ask("HEAD", {"Accept-Encoding": "identity"})
            is_told = bool(reply.size) and not _is_html(reply)
        except aiohttp.ClientResponseError as error:
            if error.status in _THROTTLED:
                raise
            is_folder = is_told = False  # many servers refuse HEAD, and a signature holds only for GET
        if not (is_folder or is_told):
            try:
                reply, is_folder = self._ask("GET", _range_headers(0, _FURTHEST), only_size=True)
            except aiohttp.ClientResponseError as error:
                if error.status in _ABSENT:
                    raise FileNotFoundError from None
                if error.status == _NO_SUCH_RANGE:
                    return Entry(is_folder=False)
                raise
        tag = reply.headers.get("ETag") or reply.headers.get("Last-Modified")
        return Entry(is_folder, len(reply.body) if reply.size is None else reply.size, _version_of(tag))

    def entries(self, recursive: bool) -> dict[str, Entry]:
        """Goes by the links of an index page, which gives no sizes."""
        import aiohttp

        top = self._url.rstrip("/") + "/"
        found: dict[str, Entry] = {}
        try:
            links = self._system().ls(top, detail=False)
        except aiohttp.ClientResponseError as error:
            if recursive or error.status != _FORBIDDEN:  # which is how nginx says that it has no index page
                raise
            links = []
        for link in links:
            route = link.removeprefix(top).removeprefix("./")
            name = escaped(unquote(route.rstrip("/")))
            if re.search("[?#]", route) or "/" in name or not _is_plain_route(name):
                continue
            if recursive and route.endswith("/"):
                below = Web(top + name, self._timeout).entries(recursive)
                found |= {f"{name}/{each}": entry for each, entry in below.items()}
            else:
                found[name] = Entry(is_folder=route.endswith("/"))
        return found

    def read(self, start: int, end: int, size: int) -> Reply:
        return self._ask("GET", _range_headers(start, end))[0]

    def _ask(self, method: str, headers: dict[str, str], only_size: bool = False) -> tuple[Reply, bool]:
        """Also returns whether the URL has turned out to be a folder."""
        from fsspec.asyn import sync

        system = self._system()
        url, options = system.encode_url(self._url), {"allow_redirects": True} | system.kwargs
        options["headers"] = options.get("headers", {}) | headers

        async def ask() -> tuple[Reply, bool]:
            async with (await system.set_session()).request(method, url, **options) as response:
                response.raise_for_status()
                reply = Reply(response.status, response.headers, b"")
                is_enough = only_size and reply.size is not None
                body = await (response.content.read(_GLIMPSE_BYTES) if is_enough else response.read())
                is_index = _is_html(reply) and response.url.path == url.path.rstrip("/") + "/"
                return reply._replace(body=body), is_index and not url.query

        reply, is_folder = sync(system.loop, ask)
        # A page that is stored under a clip's name comes with the type of that name, or as a range.
        is_page = reply.status != 206 and _is_html(reply) and _MARKUP.match(reply.body)
        if is_page and not is_folder and not has_ending(self._url, (".html", ".htm")):
            raise BadReply(_WEB_PAGE)
        return reply, is_folder


_REPOSITORY = re.compile(r"hf://(?:datasets/|models/|spaces/|buckets/)?+[^/]+/[^/]+")


def repository_of(url: str) -> str | None:
    return found[0] if (found := _REPOSITORY.match(url)) else None


def _hub_get(url: str, timeout: float, headers: dict[str, str]) -> Any:
    from huggingface_hub import errors, utils

    response = utils.get_session().get(url, headers=utils.build_hf_headers() | headers, timeout=timeout)
    try:
        utils.hf_raise_for_status(response)
    except errors.EntryNotFoundError:
        raise FileNotFoundError from None
    except errors.GatedRepoError:
        raise PermissionError(f"{response.status_code}, the repository is gated. Ask for access") from None
    except errors.RepositoryNotFoundError:
        raise PermissionError(
            f"{response.status_code}, the repository is private or does not exist. Check HF_TOKEN"
        ) from None
    return response


def _hub_uri(url: str) -> Any:
    from huggingface_hub import errors, utils

    try:
        return utils.parse_hf_uri(url.rstrip("/"))
    except errors.HfUriError:  # such as the folder above a repository
        raise FileNotFoundError from None


@functools.lru_cache(maxsize=1024)
def hub_tree(url: str, recursive: bool, timeout: float) -> dict[str, Entry]:
    """Lists a folder. The answer is kept for the run, since the Hub allows few such requests."""
    from huggingface_hub import constants

    uri = _hub_uri(url)
    found: dict[str, Entry] = {}
    steps = (quote(each, safe="") for each in (uri.revision or "main", uri.path_in_repo) if each)
    page = f"{constants.ENDPOINT}/api/{uri.type}s/{uri.id}/tree/{'/'.join(steps)}?recursive={recursive}"
    while page:
        try:
            response = _hub_get(page, timeout, {})
        except FileNotFoundError:
            if found:
                raise OSError("a page of the listing is gone") from None
            break
        for each in response.json():
            route, is_folder = each["path"].removeprefix(f"{uri.path_in_repo}/"), each["type"] == "directory"
            if _is_plain_route(route) and not (recursive and is_folder):
                found[route] = Entry(is_folder, each.get("size") or 0, _version_of(each.get("oid")))
        page = response.links.get("next", {}).get("url")
    return found


class Hub(System):
    """A repository of the Hugging Face Hub.

    HfFileSystem calls a denied repository a missing file, waits for a listing without any limit, and reads
    far ahead. So the library gives the session, the token and the errors, and the requests are made here.
    """

    has_timeout = True

    def entry(self) -> Entry:
        if not _hub_uri(self._url).path_in_repo:
            self.entries(recursive=False)  # which fails if it is denied
            return Entry(is_folder=True)
        folder, name = os.path.split(self._url.rstrip("/"))
        if not (entry := hub_tree(folder, False, self._timeout).get(name)):
            raise FileNotFoundError
        return entry

    def entries(self, recursive: bool) -> dict[str, Entry]:
        return dict(hub_tree(self._url.rstrip("/"), recursive, self._timeout))

    def read(self, start: int, end: int, size: int) -> Reply:
        from huggingface_hub import hf_hub_url

        uri = _hub_uri(self._url)
        url = hf_hub_url(uri.id, uri.path_in_repo, repo_type=uri.type, revision=uri.revision)
        response = _hub_get(url, self._timeout, _range_headers(start, end))
        return Reply(response.status_code, response.headers, response.content)
