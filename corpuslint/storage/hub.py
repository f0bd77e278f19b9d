"""Single requests to a repository of the Hugging Face Hub.

HfFileSystem calls a denied repository a missing file, waits for a listing without any limit, and reads
far ahead. So the library gives the session, the token and the errors, and the two requests are made here.
"""

import functools
import os
import re
from typing import Any
from urllib.parse import quote

from corpuslint.storage.replies import Entry, Reply, range_headers, version_of
from corpuslint.storage.systems import System, is_plain_route

_REPOSITORY = re.compile(r"hf://(?:datasets/|models/|spaces/|buckets/)?+[^/]+/[^/]+")


def repository_of(url: str) -> str | None:
    return found[0] if (found := _REPOSITORY.match(url)) else None


def _get(url: str, timeout: float, headers: dict[str, str]) -> Any:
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


def _parsed(url: str) -> Any:
    from huggingface_hub import errors, utils

    try:
        return utils.parse_hf_uri(url.rstrip("/"))
    except errors.HfUriError:  # such as the folder above a repository
        raise FileNotFoundError from None


@functools.lru_cache(maxsize=1024)
def tree(url: str, recursive: bool, timeout: float) -> dict[str, Entry]:
    """Kept for the run, since the Hub allows few such requests."""
    from huggingface_hub import constants

    uri = _parsed(url)
    found: dict[str, Entry] = {}
    steps = (quote(each, safe="") for each in (uri.revision or "main", uri.path_in_repo) if each)
    page = f"{constants.ENDPOINT}/api/{uri.type}s/{uri.id}/tree/{'/'.join(steps)}?recursive={recursive}"
    while page:
        try:
            response = _get(page, timeout, {})
        except FileNotFoundError:
            if found:
                raise OSError("a page of the listing is gone") from None
            break
        for each in response.json():
            route, is_folder = each["path"].removeprefix(f"{uri.path_in_repo}/"), each["type"] == "directory"
            if is_plain_route(route) and not (recursive and is_folder):
                found[route] = Entry(is_folder, each.get("size") or 0, version_of(each.get("oid")))
        page = response.links.get("next", {}).get("url")
    return found


class Hub(System):
    has_timeout = True

    def entry(self) -> Entry:
        if not _parsed(self._url).path_in_repo:
            self.entries(recursive=False)  # which fails if it is denied
            return Entry(is_folder=True)
        folder, name = os.path.split(self._url.rstrip("/"))
        if not (entry := tree(folder, False, self._timeout).get(name)):
            raise FileNotFoundError
        return entry

    def entries(self, recursive: bool) -> dict[str, Entry]:
        return dict(tree(self._url.rstrip("/"), recursive, self._timeout))

    def read(self, start: int, end: int, size: int) -> Reply:
        from huggingface_hub import hf_hub_url

        uri = _parsed(self._url)
        url = hf_hub_url(uri.id, uri.path_in_repo, repo_type=uri.type, revision=uri.revision)
        response = _get(url, self._timeout, range_headers(start, end))
        return Reply(response.status_code, response.headers, response.content)
