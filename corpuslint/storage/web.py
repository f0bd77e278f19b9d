"""Single requests to a web server. fsspec's own calls hide the headers that tell a slip from the object."""

import re
from typing import Any
from urllib.parse import unquote

from corpuslint.schema.urls import escaped, without_query
from corpuslint.storage.replies import WEB_PAGE, BadReply, Entry, Reply, range_headers, version_of
from corpuslint.storage.systems import System, is_plain_route, silence_limit

_ABSENT, _THROTTLED, _NO_SUCH_RANGE = (404, 410), (429, 503), 416
_FURTHEST = (1 << 31) - 1  # that every server can parse
_GLIMPSE_BYTES = 512
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<")


def _is_html(reply: Reply) -> bool:
    return reply.headers.get("Content-Type", "").lower().startswith("text/html")


class Web(System):
    has_timeout = True

    def _options(self) -> dict[str, Any]:
        return {"timeout": silence_limit(self._timeout)}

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
                reply, is_folder = self._ask("GET", range_headers(0, _FURTHEST), only_size=True)
            except aiohttp.ClientResponseError as error:
                if error.status in _ABSENT:
                    raise FileNotFoundError from None
                if error.status == _NO_SUCH_RANGE:
                    return Entry(is_folder=False)
                raise
        tag = reply.headers.get("ETag") or reply.headers.get("Last-Modified")
        return Entry(is_folder, len(reply.body) if reply.size is None else reply.size, version_of(tag))

    def entries(self, recursive: bool) -> dict[str, Entry]:
        """From the links of an index page, which gives no sizes."""
        top = self._url.rstrip("/") + "/"
        found: dict[str, Entry] = {}
        for link in self._system().ls(top, detail=False):
            route = link.removeprefix(top).removeprefix("./")
            name = escaped(unquote(route.rstrip("/")))
            if re.search("[?#]", route) or "/" in name or not is_plain_route(name):
                continue
            if recursive and route.endswith("/"):
                below = Web(top + name, self._timeout).entries(recursive)
                found |= {f"{name}/{each}": entry for each, entry in below.items()}
            else:
                found[name] = Entry(is_folder=route.endswith("/"))
        return found

    def read(self, start: int, end: int, size: int) -> Reply:
        return self._ask("GET", range_headers(start, end))[0]

    def _ask(self, method: str, headers: dict[str, str], only_size: bool = False) -> tuple[Reply, bool]:
        """Also whether the URL has turned out to be a folder."""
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
        if is_page and not is_folder and not without_query(self._url).lower().endswith((".html", ".htm")):
            raise BadReply(WEB_PAGE)
        return reply, is_folder
