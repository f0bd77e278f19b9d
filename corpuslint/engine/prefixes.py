"""Qwen3-ASR's `language English<asr_text>`. No rule sees it, and the clean copy gets it back."""

import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.formats.tables.qwen import Qwen3Asr
from corpuslint.schema.arrays import Array, holds_any, is_blank, mask, only
from corpuslint.text.markers import LANGUAGE_PREFIX, PREFIX_END

_TEXTS = ("transcript", "original_transcript", "edited_transcript", "pred_text")


def without_prefixes(batch: Batch) -> Batch:
    """An edited text that has no prefix keeps that of the text as read."""
    if not batch.profile.labels.language_prefix:
        return batch
    if not (names := [name for name in _TEXTS if _may_have_prefixes(batch[name])]):
        return batch
    prefixes = pc.coalesce(*(_prefixes(batch[name]) for name in ("transcript", "original_transcript")))
    named = pc.utf8_slice_codeunits(prefixes, len("language "), -len(PREFIX_END))
    language = pc.coalesce(batch["language"], only(mask(pc.not_equal(named, "None")), named))
    texts = {name: without_prefix(batch[name]) for name in names}
    return batch.changed(texts | {"text_prefix": prefixes, "language": language})


def without_prefix(texts: Array) -> Array:
    return pc.replace_substring_regex(texts, LANGUAGE_PREFIX, "")


def _may_have_prefixes(texts: Array) -> bool:
    return not is_blank(texts) and holds_any(texts, (PREFIX_END,))


def _prefixes(texts: Array) -> Array:
    found = pc.extract_regex(texts, f"(?P<prefix>{LANGUAGE_PREFIX})")
    return pc.struct_field(found, "prefix")


def with_prefixes(batch: Batch) -> Batch:
    """A copy for another tool gets none, unless the profile says that it is for Qwen3-ASR after all."""
    context = batch.context
    is_for_another = (
        context.is_converted
        and (context.profile.manifest == "any" or not context.profile.labels.language_prefix)
        and context.copy_format.name != Qwen3Asr.name
    )
    if is_for_another or is_blank(batch["text_prefix"]):
        return batch
    whole = pc.binary_join_element_wise(pc.fill_null(batch["text_prefix"], ""), batch["transcript"], "")
    return batch.changed({"transcript": whole})
