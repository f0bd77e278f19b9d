"""From a path as a manifest has it to one that can be opened, and back."""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.series import left_out_of_index
from corpuslint.schema.arrays import (
    Array,
    Mask,
    flat,
    holds_any,
    map_where,
    mask,
    only,
    present,
    utf8_bytes,
    with_columns,
)
from corpuslint.schema.facts import TAR_SUFFIXES
from corpuslint.schema.urls import escaped, is_on_web, is_url, without_query
from corpuslint.settings.options import Reading
from corpuslint.storage import files

# The output dir may lie inside the corpus, or be its folder.
_MARK_OF_A_REPORT = re.compile(r"(.*/|)evidence/(?:outputs|run)\.json", re.DOTALL)
_OF_A_REPORT = (
    "clean/",
    "evidence/",
    "utterances.parquet",
    "findings.parquet",
    "report.html",
    "rejected.csv",
    "summary.json",
)
# A run that did not finish leaves only its converted audio.
_CONVERTED = re.compile(r"(^|/)audio/([0-9a-f]{2})/[^/]*-\2[0-9a-f]{14}\.wav$")


_SAMPLED_PATHS, _ROWS_THAT_CHOOSE_THE_ROOT = 40, 30_000
_ELSEWHERE = r"^([A-Za-z]:/|[a-z][a-z0-9+]*://)"  # a Windows drive or a URL: not relative, though not here


def files_in(folder: str, names: Iterable[str]) -> list[str]:
    return [path for name in names if files.is_file(path := os.path.join(folder, name))]


def route_in(folder: str, path: str) -> list[str] | None:
    """Returns the names that lead from a folder to a path, or None if it is not inside."""
    if not folder or not f"{path}/".startswith(top := folder.rstrip("/") + "/"):
        return None
    route = [name for name in without_query(path)[len(top) :].split("/") if name not in ("", ".")]
    return None if ".." in route else route


def spread(items: Sequence[str], count: int = _SAMPLED_PATHS) -> list[str]:
    return list(items[:: max(len(items) // count, 1)][:count])


def sample_of(column: Array) -> list[str]:
    valid = pc.drop_null(column)
    return (
        valid.take(list(range(0, len(valid), max(len(valid) // _SAMPLED_PATHS, 1)))).to_pylist()
        if len(valid)
        else []
    )


def prefix_mappings(options: Reading, backslashes: bool) -> list[tuple[str, str]]:
    pairs = []
    for mapping in options.map_path:
        old, _, new = mapping.partition("=")
        old = old.replace("\\", "/") if backslashes else old
        # NEW is typed at a shell, so it starts from the working directory when it is there.
        new = os.path.abspath(new) if new and os.path.isdir(new) else new
        pairs.append((old.rstrip("/") + "/", new.rstrip("/") + "/" if new else ""))
    return pairs


def mapped(written: Array, options: Reading, backslashes: bool = True) -> Array:
    """Turns backslashes into slashes, and applies the first `--map-path` that fits."""
    if backslashes and holds_any(pc.fill_null(written, ""), "\\"):
        written = pc.replace_substring(written, "\\", "/")
    if holds_any(pc.fill_null(written, ""), ("://",)):
        in_capitals = mask(pc.match_substring_regex(written, "^[A-Z][A-Za-z0-9+]+://"))
        written = map_where(
            written, in_capitals, lambda url: re.sub(r"^\w+", lambda scheme: scheme[0].lower(), url)
        )
        written = pc.replace_substring_regex(written, "^file:///", "/")
    result = written
    for old, new in reversed(prefix_mappings(options, backslashes)):
        moved = pc.binary_replace_slice(written, 0, len(old.encode()), new)
        result = pc.if_else(pc.starts_with(written, old), moved, result)
    return result


def is_relative(paths: Array) -> Mask:
    relative = present(paths) & ~mask(pc.starts_with(paths, "/"))
    if relative.any() and holds_any(pc.fill_null(paths, ""), ":"):
        relative &= ~mask(pc.match_substring_regex(paths, _ELSEWHERE))
    return relative


def choose_root(paths: Array, candidates: Iterable[str]) -> str:
    """Returns the first candidate under which most of the relative paths exist."""
    samples = sample_of(only(is_relative(paths), paths))
    roots = list(dict.fromkeys(map(files.resolved_folder, candidates)))
    if len(roots) == 1:
        return roots[0]

    def found_under(root: str) -> int:
        exists, tried = (files.exists, samples[:3]) if is_url(root) else (os.path.lexists, samples)
        return sum(exists(os.path.join(root, path)) for path in tried)

    return max(roots, key=found_under)


def resolved(paths: Array, root: str) -> tuple[Array, Mask]:
    """Returns absolute paths, and which of them were relative."""
    relative = is_relative(paths)
    if relative.any():
        if is_on_web(root):
            paths = map_where(paths, relative & mask(pc.match_substring_regex(paths, "[%#?]")), escaped)
        joined = pc.binary_join_element_wise(root.rstrip("/") + "/", paths, "")
        paths = joined if relative.all() else pc.if_else(relative, joined, paths)
        if _may_be_untidy(paths):
            untidy = r"[^:]/\.{0,2}/" if is_url(root) else r"/\.{0,2}/"
            paths = map_where(paths, relative & mask(pc.match_substring_regex(paths, untidy)), _normalized)
    return flat(paths), relative


def _may_be_untidy(paths: Array) -> bool:
    """Looks for dots or slashes side by side. The two differ only in their lowest bit."""
    is_either = (utf8_bytes(flat(pc.fill_null(paths, "")))[0] | 1) == ord("/")
    return bool((is_either[1:] & is_either[:-1]).any())


def with_absolute_paths(
    batches: Iterable[Parsed], input: Input, options: Reading, folders: Sequence[str] = ("",)
) -> Iterator[Parsed]:
    """Takes `audio` as written. Relative paths start in one of `folders`, counted from the input's own.

    The first of them choose that root for the whole input, so their batches are held back until then.
    """
    base = options.audio_root or os.path.dirname(input.path)
    choices = ["", *folders] if options.audio_root else folders
    roots = [folder if is_url(folder) else os.path.join(base, folder) for folder in choices]
    held: list[tuple[Parsed, Array]] = []
    deciding: list[Array] = []  # the paths from the first relative one on
    is_chosen = False

    def released() -> Iterator[Parsed]:
        if not is_chosen and any(len(paths) for _, paths in held):
            sample = pa.chunked_array(deciding, pa.string())[:_ROWS_THAT_CHOOSE_THE_ROOT]
            input.root = choose_root(flat(sample), roots)
        while held:
            parsed, paths = held.pop(0)
            audio, relative = resolved(paths, input.root)
            yield parsed._replace(rows=with_columns(parsed.rows, {"audio": audio, "relative": relative}))

    for parsed in batches:
        written = flat(parsed.rows["audio"])
        paths = mapped(only(mask(pc.not_equal(written, "")), written), options)
        held.append((parsed, paths))
        if not is_chosen and (deciding or (relative := is_relative(paths)).any()):
            deciding.append(paths if deciding else paths[int(np.argmax(relative)) :])
        if is_chosen or not deciding or sum(map(len, deciding)) >= _ROWS_THAT_CHOOSE_THE_ROOT:
            yield from released()
            is_chosen = bool(deciding)
    yield from released()


def _normalized(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(files.normalized_folder(folder), name)


def relative_to(paths: Array, folder: str, likely_root: str) -> Array:
    """Returns absolute paths as seen from `folder`. Those under `likely_root` are done at once."""
    if is_url(likely_root) or not os.path.relpath(folder, likely_root).startswith(".."):
        likely_root = folder
    prefix = likely_root.rstrip("/") + "/"
    route = os.path.relpath(likely_root, folder)
    inside = pc.starts_with(paths, prefix)
    quick = pc.binary_replace_slice(paths, 0, len(prefix.encode()), "" if route == "." else route + "/")
    route_to = functools.cache(lambda parent: os.path.relpath(parent, folder))

    def slowly(path: str) -> str:
        parent, name = os.path.split(path)
        return os.path.join(route_to(parent), name)

    outside = mask(pc.starts_with(paths, "/")) & ~mask(inside)
    return map_where(pc.if_else(inside, quick, paths), outside, slowly)


def routes_in(folder: str) -> list[str]:
    """Returns the path from a folder to each file below it, but not to those that corpuslint wrote."""
    routes = list(files.walk(folder))
    if is_on_web(top := folder.rstrip("/") + "/"):
        shards = (top + route for route in routes if route.endswith((*TAR_SUFFIXES, ".parquet", ".arrow")))
        routes += (path.removeprefix(top) for path in left_out_of_index(shards))
        routes.sort(key=lambda route: route.split("/"))
    marks = (_MARK_OF_A_REPORT.fullmatch(route) for route in routes if "evidence/" in route)
    if ours := tuple(mark[1] + name for mark in marks if mark for name in _OF_A_REPORT):
        routes = [route for route in routes if not route.startswith(ours)]
    return [route for route in routes if "audio/" not in route or not _CONVERTED.search(route)]
