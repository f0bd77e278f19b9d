"""A web server on loopback for the working directory, which also answers as the Hub and GCS, and can slip."""

import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

PAGE = b"<!DOCTYPE html><html><body>We will be back soon.</body></html>"
_HTML = {"Content-Type": "text/html; charset=utf-8"}
_OF_THE_HUB = re.compile(r"/(?:api/)?datasets/([^/]+)/([^/]+)/(tree|resolve)/main/?(.*)")
_OF_GCS = re.compile(r"(/download)?/storage/v1/b/([^/]+)(/o)?/?(.*)", re.DOTALL)


class Asked(NamedTuple):
    method: str
    path: str


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes = b""
    has_length: bool = True


def refusal(status, **headers):
    return lambda *_: Answer(status, {name.replace("_", "-"): value for name, value in headers.items()})


def page(answer, whole):
    return Answer(200, _HTML, PAGE)


def untyped_page(answer, whole):
    return Answer(200, {}, PAGE)


def page_of_the_same_size(answer, whole):
    return Answer(200, _HTML, PAGE.ljust(len(whole)))


def cut(answer, whole):
    return answer._replace(body=answer.body[: len(answer.body) // 2], has_length=False)


def cut_whole(answer, whole):
    return Answer(200, {}, whole[: len(whole) // 2], has_length=False)


def wrong_range(answer, whole):
    start = int(re.search(r"\d+", answer.headers["Content-Range"])[0]) + 1
    return Answer(206, {"Content-Range": f"bytes {start}-{len(whole) - 1}/{len(whole)}"}, whole[start:])


def capped(answer, whole):
    start, body = int(re.search(r"\d+", answer.headers["Content-Range"])[0]), answer.body[:5000]
    return Answer(206, {"Content-Range": f"bytes {start}-{start + len(body) - 1}/{len(whole)}"}, body)


def without_ranges(answer, whole):
    return Answer(200, {}, whole)


def stall(answer, whole):
    return None


def _object(bucket, path):
    status = path.stat()
    return {"name": str(path.relative_to(bucket)), "size": status.st_size, "generation": status.st_mtime_ns}


def _objects(bucket, query):
    prefix, items, folders = query.get("prefix", ""), [], set()
    for each in (_object(bucket, path) for path in sorted(bucket.rglob("*")) if path.is_file()):
        if each["name"].startswith(prefix):
            step, slash, _ = each["name"].removeprefix(prefix).partition("/")
            folders.add(f"{prefix}{step}/") if slash and "delimiter" in query else items.append(each)
    return {"kind": "storage#objects", "name": bucket.name, "items": items, "prefixes": sorted(folders)}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, site = urlsplit(self.path), self.server.site
        site.requests.append(asked := Asked(self.command, unquote(url.path)))
        answer, whole = self._usual(asked.path, url.query)
        answer = slip(answer, whole) if (slip := site.slip_for(asked)) else answer
        if not answer:
            site.closing.wait()
            return
        site.sent += len(answer.body) * (self.command == "GET")
        with contextlib.suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            if answer.has_length:
                self.send_header("Content-Length", len(answer.body))
            self.end_headers()
            self.wfile.write(answer.body * (self.command == "GET"))

    do_HEAD = do_GET

    def _usual(self, route, query):
        path = self.server.site.folder / route[1:]
        if of_hub := _OF_THE_HUB.fullmatch(route):
            repository = self.server.site.folder / of_hub[2]
            if of_hub[1] != "org" or not repository.is_dir():
                return Answer(401, {"X-Error-Code": "RepoNotFound"}), b""
            path = repository / of_hub[4]
            if of_hub[3] == "tree" and path.is_dir():
                return self._tree(repository, path, query), b""
            if of_hub[3] == "tree" or not path.is_file():
                return Answer(404, {"X-Error-Code": "EntryNotFound"}), b""
        if of_gcs := _OF_GCS.fullmatch(route):
            bucket = self.server.site.folder / of_gcs[2]
            path = bucket / of_gcs[4]
            if not (path.is_file() if of_gcs[4] else bucket.is_dir()):
                return Answer(404, {}), b""
            if not of_gcs[1]:
                about = _object(bucket, path) if of_gcs[4] else _objects(bucket, dict(parse_qsl(query)))
                return Answer(200, {}, json.dumps(about).encode()), b""
        if path.is_dir() and self.server.site.lists:
            if not route.endswith("/"):
                return Answer(301, {"Location": quote(route) + "/"}), b""
            names = ["?C=N;O=D", "../", *(quote(each.name) + "/" * each.is_dir() for each in path.iterdir())]
            names = [name for name in names if name not in self.server.site.unlisted]
            return Answer(200, _HTML, "".join(f'<a href="{each}">a</a>' for each in names).encode()), b""
        if not path.is_file():
            return Answer(404, {}), b""
        whole = path.read_bytes()
        headers = {"ETag": hashlib.sha1(whole).hexdigest()}
        if "Range" not in self.headers:
            return Answer(200, headers, whole), whole
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        if not (body := whole[first : last + 1]):
            return Answer(416, {}), whole
        headers["Content-Range"] = f"bytes {first}-{first + len(body) - 1}/{len(whole)}"
        return Answer(206, headers, body), whole

    def _tree(self, repository, folder, query):
        paths = sorted(folder.rglob("*") if "recursive=true" in query.lower() else folder.iterdir())
        query, _, cursor = query.partition("&cursor=")
        end = int(cursor or 0) + (length := self.server.site.page_length)
        entries = [
            {"path": str(each.relative_to(repository)), "type": "file" if each.is_file() else "directory",
             "size": each.stat().st_size, "oid": str(each.stat().st_mtime_ns)}
            for each in paths[end - length : end]
        ]  # fmt: skip
        link = f'<{self.server.site.url}{urlsplit(self.path).path}?{query}&cursor={end}>; rel="next"'
        return Answer(200, {"Link": link} if end < len(paths) else {}, json.dumps(entries).encode())

    def log_message(self, *_):
        pass


class Site:
    """Each folder is also the dataset org/FOLDER, a bucket of GCS, and one of S3 that cannot be listed."""

    def __init__(self, port):
        self.url, self.folder, self.lists = f"http://127.0.0.1:{port}", Path.cwd(), True
        self.requests, self.closing = [], threading.Event()
        self.sent, self.page_length, self.unlisted = 0, 3, ()  # the last are left out of index pages
        self.mend()

    def mend(self):
        self._slip, self._left = None, 0

    def slips(self, slip, ending="", times=10**6, methods=("GET",)):
        """`slip` gets the right answer and the whole file, and gives what is sent. None is never sent."""
        self._slip, self._ending, self._left, self._methods = slip, ending, times, methods

    def slip_for(self, asked):
        if self._left and asked.path.endswith(self._ending) and asked.method in self._methods:
            self._left -= 1
            return self._slip
        return None

    def count(self, ending, method="GET"):
        return sum(each.path.endswith(ending) and each.method == method for each in self.requests)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextlib.contextmanager
def serving():
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.site = Site(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.site
        finally:
            server.site.closing.set()
            server.shutdown()
