"""Fixes that convert audio to 16-bit mono WAV: which rows, and what those look like afterwards."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.findings import drafted, joined_drafts, run_rule
from corpuslint.engine.fixes import attach, fixes_of
from corpuslint.engine.hits import Hits
from corpuslint.engine.lengths import with_lengths
from corpuslint.engine.rule import Rule
from corpuslint.outputs.schemas import ATTACHED_COLUMNS, CONVERTED
from corpuslint.schema.arrays import (
    Array,
    Mask,
    Numbers,
    by_name,
    conform,
    fill,
    integers,
    is_blank,
    mask,
    nulls,
    numbers,
    only,
    present,
    with_columns,
)
from corpuslint.schema.findings import ERROR
from corpuslint.schema.locations import AUDIO_JOB

SPAN = ("start", "end", "length")
# The source's identity stays, since leaks and duplicates are judged by it.
_OF_THE_SOURCE = ("source_start", "source_end", "source_channel", "speed", "samples")
_OF_A_RECORDING = (*SPAN, "channel", "declared_duration", "declared_recording_duration")
# A plain file needs none of these, and features of the old audio are left out of the clean copy.
_OUTDATED = ({"command", *AUDIO_JOB.values()} - {"audio", *_OF_A_RECORDING}) | {
    column.name for column in ATTACHED_COLUMNS
}
_MOST_LOST_SECONDS = 0.01
# Resampling drops the hiss above the new band, and averaging dilutes a lone channel.
_MOST_LOST_DB, _MOST_LOST_DB_IF_CANCELLING = 30, 12


@dataclass
class Terms:
    """The terms are what rules may change about a conversion."""

    possible: Mask
    rates: Numbers
    obstacles: Array

    def forbid(self, rows: Mask, obstacle: str) -> None:
        """Rules out converting these rows. `obstacle` completes "It was not converted, because"."""
        if (rows := rows & self.possible).any():
            self.obstacles = pc.if_else(rows, obstacle, self.obstacles)
            self.possible = self.possible & ~rows


Condition = Callable[[Batch, Terms], None]


class AudioFix(NamedTuple):
    cuts_clips: bool


def audio_fix(rule: Rule, *, cuts_clips: bool = False) -> None:
    """Declares that converting fixes the rule's errors. With `cuts_clips` it also reports cuts for --to."""
    attach(rule, AudioFix(cuts_clips))


def conversion_terms(rule: Rule) -> Callable[[Condition], Condition]:
    """Decorates this rule's say in every conversion. It applies even when the rule is switched off."""

    def declare(condition: Condition) -> Condition:
        rule.terms.append(condition)
        return condition

    return declare


class ConversionPlan(NamedTuple):
    rows: Mask
    clips: Mask  # rows that become a file of their own; the others' whole recording is converted
    rates: Numbers
    obstacles: Array  # for the rows that need converting and cannot be converted
    causes: pa.Table  # drafts of the findings that converting will fix


def plan_conversions(batch: Batch) -> ConversionPlan:
    """Plans the conversions. Without --fix it only cuts the clips that --to needs, at their own rate."""
    fixes = fixes_of(batch.policy, AudioFix)
    fixable = [name for name, _ in fixes if batch.options.fixing.fix]
    causes = [
        drafted(batch, name, found, fixed=True)
        for name in fixable
        for found in run_rule(batch, name)
        if batch.policy.severity(name, found.severity) == ERROR
    ]
    terms = Terms(
        batch.has("peak") & batch.has("cells"), batch.number("sample_rate"), nulls(len(batch), pa.string())
    )
    for rule in batch.policy.rules.values():
        for condition in rule.terms:
            condition(batch, terms)
    faulty, clips = batch.failed(*fixable), batch.needs_own_clip() & terms.possible
    only_cut = Hits(np.flatnonzero(clips & ~faulty), "", about="start")
    causes += [drafted(batch, name, only_cut, fixed=True) for name, fix in fixes if fix.cuts_clips]
    obstacles = only(faulty | batch.needs_own_clip(), terms.obstacles)
    rates = np.where(
        faulty if batch.context.source else bool(fixable), terms.rates, batch.number("sample_rate")
    )
    return ConversionPlan(clips | (faulty & terms.possible), clips, rates, obstacles, joined_drafts(causes))


def skip_conversion(batch: Batch, plan: ConversionPlan, rows: Mask) -> tuple[Batch, ConversionPlan]:
    """Leaves the audio of these rows, but judges them without the faults that converting would fix."""
    batch = with_lengths(batch.changed({"foregone_rate": np.where(rows, plan.rates, np.nan)}))
    return batch, plan._replace(rows=plan.rows & ~rows, clips=plan.clips & ~rows)


def predicted_conversion(batch: Batch, plan: ConversionPlan) -> pa.Table:
    """Returns what the conversions would give, if they all went well."""
    scale = plan.rates / batch.number("sample_rate")
    columns = by_name(batch.table) | {
        "audio": "converted.wav",
        "container": "wav",
        "codec": "pcm_s16",
        "channels": 1,
        "quirks": 0,
        "soundfile_share": 1.0,
        "channels_cancel": False,
        "channel_difference": 0.0,
        "sample_rate": plan.rates,
        "samples": np.rint(batch.number("measured_samples") * scale),
        "recording_samples": np.rint(batch.number("recording_samples") * scale),
    }
    return conform(CONVERTED, len(batch), columns)


def format_names(batch: Batch) -> Array:
    """Names each row's format as `schema.facts.format_name` does."""
    codec = only(mask(pc.not_equal(batch["codec"], batch["container"])), batch["codec"])
    return pc.coalesce(pc.binary_join_element_wise(batch["container"], codec, "/"), batch["container"])


def _failures(batch: Batch, plan: ConversionPlan, converted: pa.Table) -> Array:
    """Returns why each converted file differs from its source, and null where it holds the same sound."""
    seconds = batch.number("measured_samples") / batch.number("sample_rate")
    lost_seconds = seconds - numbers(converted["samples"]) / plan.rates
    # Samples far past full scale have no level to compare. The converter has looked at those itself.
    lost_db = np.where(batch.number("peak") < 2, batch.number("rms_db") - numbers(converted["rms_db"]), 0)
    allowed_db = np.where(mask(batch["channels_cancel"]), _MOST_LOST_DB_IF_CANCELLING, _MOST_LOST_DB)
    is_silenced = mask(converted["constant"]) & ~mask(batch["constant"])
    is_unconverted = numbers(converted["sample_rate"]) != plan.rates
    failures = nulls(len(batch), pa.string())
    for rows, why in (
        (abs(lost_seconds) > _MOST_LOST_SECONDS, "the result would not have the length of the original"),
        (is_silenced | (lost_db > allowed_db), "the result would lose most of its sound"),
        (is_unconverted, "only `corpuslint check` converts audio, so run it again"),
        (present(converted["fault"]), converted["detail"]),
    ):
        failures = pc.if_else(rows & plan.rows, why, failures)
    return failures


def with_converted_audio(
    batch: Batch, plan: ConversionPlan, converted: pa.Table | None
) -> tuple[Batch, list[pa.Table]]:
    if not plan.rows.any() and is_blank(plan.obstacles):
        return batch, []
    converted = conform(CONVERTED, len(batch), {}) if converted is None else converted
    obstacles = pc.coalesce(plan.obstacles, _failures(batch, plan, converted))
    batch, done = batch.changed({"obstacle": obstacles}), plan.rows & ~present(obstacles)
    if not done.any():
        return batch, []

    def changed(name: str, new: Any, where: Mask = done) -> Any:
        return pc.if_else(where, pa.scalar(None, batch[name].type) if new is None else new, batch[name])

    has_new_rate = done & batch.has("declared_rate")
    columns = {name: changed(name, converted[name]) for name in CONVERTED.names if name not in _OF_THE_SOURCE}
    columns |= {name: changed(name, None) for name in _OUTDATED}
    columns |= {name: changed(name, None, done & plan.clips) for name in _OF_A_RECORDING}
    columns |= {
        "measured_samples": changed("measured_samples", converted["samples"]),
        "original_audio": changed("original_audio", pc.coalesce(batch["audio"], batch["command"])),
        "declared_size": changed("declared_size", converted["file_size"], done & batch.has("declared_size")),
        "declared_rate": changed("declared_rate", converted["sample_rate"], has_new_rate),
        "redeclared": pc.or_(batch["redeclared"], pa.array(has_new_rate)),
    }
    causes = plan.causes.filter(done[integers(plan.causes["position"])])
    rows = integers(causes["position"])
    message = fill(
        "{action} {kind}, {sample_rate} Hz, {channels} ch; it is now 16-bit mono WAV at {rate} Hz.",
        action=pc.if_else(plan.clips[rows], "Cut from", "It was"),
        rate=plan.rates[rows],
        kind=format_names(batch).take(rows),
        **{name: batch[name].take(rows) for name in ("sample_rate", "channels")},
    )
    paths = {"found": batch["audio"].take(rows), "expected": converted["audio"].take(rows)}
    return with_lengths(batch.changed(columns)), [with_columns(causes, paths | {"message": message})]
