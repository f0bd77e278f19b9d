"""Which of the rows' URLs may be opened, and how their secrets stay out of the evidence."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.paths import prefix_mappings
from corpuslint.formats.reading import Input, Parsed
from corpuslint.measure.requests import NOT_ALLOWED, are_urls
from corpuslint.schema.arrays import (
    Mask,
    flat,
    holds_any,
    is_blank,
    map_where,
    mask,
    present,
    with_columns,
)
from corpuslint.schema.locations import REMOTE, UNOPENED
from corpuslint.schema.urls import MAY_HOLD_SECRET, has_secrets, hidden, is_url, revealed
from corpuslint.settings.options import Reading

_OF_ROWS = ("id", "explicit_id", "audio", "command", "file", "member", "cells", "record")
_OF_PROBLEMS = ("file", "message", "found", "expected", "whole_text")


def guarded(parsed: Parsed, input: Input, options: Reading) -> Parsed:
    rows = _changed(parsed.rows, _OF_ROWS, MAY_HOLD_SECRET, hidden)
    if (remote := are_urls(rows["audio"])).any():
        barred = remote & (not options.allow_remote) & ~_is_own(rows, input, options)
        storage = pc.if_else(remote & ~present(rows["storage"]), REMOTE, rows["storage"])
        changes = {
            "storage": pc.if_else(barred, UNOPENED, storage),
            "address": pc.if_else(barred, NOT_ALLOWED, rows["address"]),
        }
        rows = with_columns(rows, changes)
    return Parsed(rows, _changed(parsed.problems, _OF_PROBLEMS, MAY_HOLD_SECRET, hidden))


def _is_own(rows: pa.Table, input: Input, options: Reading) -> Mask:
    """Returns the audio that the user has named: shards, and what lies where the input or a flag leads."""
    audio = rows["audio"]
    own = mask(pc.is_in(audio, pa.array(input.files, pa.string())))
    was_written_so = mask(pc.invert(rows["relative"]))
    for url in filter(is_url, (input.path, options.audio_root or "")):
        own |= mask(pc.starts_with(audio, "/".join(hidden(url).split("/", 3)[:3]) + "/")) & ~was_written_so
    for _, url in prefix_mappings(options, backslashes=False):
        own |= mask(pc.starts_with(audio, hidden(url))) & is_url(url)
    return own


def with_secrets(rows: pa.Table) -> pa.Table:
    """Puts the secrets back for a clean copy, whose URLs must work as the input's do."""
    return (
        _changed(rows, ("audio", "command", "cells", "record"), r":\\?/\\?/", revealed)
        if has_secrets()
        else rows
    )


def _changed(table: pa.Table, names: tuple[str, ...], pattern: str, change: Callable[[str], str]) -> pa.Table:
    changes = {}
    for name in names:
        if is_blank(table[name]):
            continue
        column = flat(table[name])
        is_list = pa.types.is_list(column.type)
        texts = column.values if is_list else column
        if holds_any(pc.fill_null(texts, ""), ("://", ":\\/")):
            texts = map_where(texts, mask(pc.match_substring_regex(texts, pattern)), change)
            changes[name] = _relisted(column, texts) if is_list else texts
    return with_columns(table, changes) if changes else table


def _relisted(lists: pa.ListArray, values: pa.Array) -> pa.ListArray:
    return pa.ListArray.from_arrays(pa.array(lists.offsets.to_numpy()), values, mask=lists.is_null())
