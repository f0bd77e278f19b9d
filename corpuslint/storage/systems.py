"""Single requests to a file system of fsspec, such as S3. `buckets.py` repeats those that fail."""

from typing import Any

from corpuslint.errors import UsageError
from corpuslint.schema.urls import hidden
from corpuslint.storage.replies import WEB_PAGE, BadReply, Entry, Reply, version_of

_PACKAGES = {
    **dict.fromkeys(("s3", "s3a"), ("s3fs", "s3")),
    **dict.fromkeys(("gs", "gcs"), ("gcsfs", "gcs")),
    **dict.fromkeys(("http", "https"), ("aiohttp", "http")),
    "hf": ("huggingface_hub", "hf"),
}
_VERSION_KEYS = ("ETag", "etag", "generation", "xet_hash", "Last-Modified", "LastModified", "mtime", "modify")


def _system_class(url: str) -> Any:
    import fsspec  # only a run with a URL pays for it

    scheme = url.partition(":")[0]
    try:
        return fsspec.get_filesystem_class(scheme)  # not url_to_fs, for which :: chains to further systems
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
        raise BadReply(WEB_PAGE)
    return Entry(details["type"] == "directory", details.get("size") or 0, version_of(tag))


def is_plain_route(route: str) -> bool:
    """A server's listing must not lead out of its folder."""
    return not {"", ".", ".."} & set(route.split("/"))


class System:
    """One URL. Only what is known to be absent raises FileNotFoundError."""

    has_timeout = False

    def __init__(self, url: str, timeout: float) -> None:
        self._url, self._timeout, self._class = url, timeout, _system_class(url)

    def _options(self) -> dict[str, Any]:
        return {}

    def _system(self) -> Any:
        return self._class(
            **self._class._get_kwargs_from_urls(self._url) | self._options(), use_listings_cache=False
        )

    @property
    def _path(self) -> str:
        return self._class._strip_protocol(self._url)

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
            and is_plain_route(name := each["name"].removeprefix(top).rstrip("/"))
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


def silence_limit(timeout: float) -> Any:
    """For aiohttp. A slow transfer may take as long as it needs."""
    import aiohttp

    return aiohttp.ClientTimeout(sock_connect=timeout, sock_read=timeout)


class Gcs(System):
    has_timeout = True

    def _options(self) -> dict[str, Any]:
        return {"requests_timeout": silence_limit(self._timeout)}
