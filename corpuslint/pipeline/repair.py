"""Applying the fixes that the options ask for, and counting what is usual afterwards."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.findings import joined_drafts, run_row_rules
from corpuslint.engine.fixes.audio import (
    ConversionPlan,
    plan_conversions,
    predicted_conversion,
    skip_conversion,
    with_converted_audio,
)
from corpuslint.engine.fixes.text import with_repaired_text
from corpuslint.engine.fixes.values import with_corrected_values
from corpuslint.engine.lengths import with_labels
from corpuslint.engine.norms import Counts, Norms, norms_of
from corpuslint.engine.step import all_steps, with_derived_columns
from corpuslint.engine.workspace import Workspace
from corpuslint.formats.writers.edits import Edits
from corpuslint.outputs.evidence import Extent
from corpuslint.outputs.schemas import BATCH, DRAFTS
from corpuslint.schema.arrays import Mask, by_name, mask, numbers, only, with_columns
from corpuslint.schema.findings import ERROR

_CLIPPING_SECONDS = 0.002  # a clipped end is rounded down to a millisecond
_PLAN = pa.schema({"rows": pa.bool_(), "clips": pa.bool_(), "rates": pa.float64(), "obstacles": pa.string()})


class Planned(NamedTuple):
    """This is a batch with its declared values corrected, and the conversions that it needs."""

    batch: Batch
    fixes: pa.Table
    plan: ConversionPlan


class Repaired(NamedTuple):
    """This is a batch that is ready for the rules, and a draft of a finding for each fix."""

    batch: Batch
    fixes: pa.Table


def _initial_plan(measured: Batch) -> Planned:
    batch, fixes = with_corrected_values(measured) if measured.options.fixing.fix else (measured, [])
    return Planned(batch, joined_drafts(fixes), plan_conversions(batch.changed({})))


def planned(measured: Batch) -> Planned:
    """Plans the conversions, but none for a row that something else drops both before and after one."""
    start = _initial_plan(measured)
    if (lost := start.plan.rows).any():
        lost = lost & _dropped(apply_plan(start, predicted_conversion(start.batch, start.plan)).batch)
    if lost.any():
        lost = lost & _dropped(
            apply_plan(_without(start, lost), predicted_conversion(start.batch, start.plan)).batch
        )
    return _without(start, lost) if lost.any() else start


def _without(start: Planned, rows: Mask) -> Planned:
    batch, plan = skip_conversion(start.batch, start.plan, rows)
    return Planned(batch, start.fixes, plan)


def _dropped(batch: Batch) -> Mask:
    """Marks the rows that are surely dropped. Most warnings depend on norms, which are not known yet."""
    run_row_rules(batch)
    rules = batch.policy.rules.values()
    return batch.failed(
        *(rule.name for rule in rules if rule.default_severity == ERROR or rule.family == "signal")
    )


def apply_plan(start: Planned, converted: pa.Table | None) -> Repaired:
    batch, of_audio = with_converted_audio(start.batch, start.plan, converted)
    batch, of_text = with_repaired_text(batch)
    return Repaired(with_labels(batch), joined_drafts([start.fixes, *of_audio, *of_text]))


def as_if_repaired(measured: Batch) -> Batch:
    """Repairs a batch, taking the outcome of every conversion for granted."""
    start = _initial_plan(measured)
    return with_derived_columns(apply_plan(start, predicted_conversion(start.batch, start.plan)).batch)


def repaired(workspace: Workspace, extent: Extent) -> Repaired:
    """Repairs a batch with the audio that was converted already, and converts none."""
    if not extent.rows or not workspace.contexts[extent.input].converts_audio:
        batch, of_text = with_repaired_text(workspace.as_measured(extent))
        return Repaired(with_labels(batch), joined_drafts(of_text))
    start = _stored_plan(workspace, extent) or planned(workspace.as_measured(extent))
    return apply_plan(start, workspace.evidence.converted.get(extent.number))


def edits_of(workspace: Workspace, extent: Extent, batch: Batch) -> Edits:
    """Returns all that decisions and fixes have changed in a repaired batch, for the writers."""
    start, end = batch.number("start"), batch.number("end")
    has_new_start = has_new_end = is_recut = batch.none()
    if (batch.has("start") | batch.has("end")).any():
        # The span is compared with the one that was read, so no kind of fix can move it unnoticed.
        as_read = workspace.evidence.rows.read(extent.number, ["start", "end"])
        old_start, old_end = numbers(as_read["start"]), numbers(as_read["end"])
        has_new_start = batch.has("start") & (start != old_start)
        has_new_end = batch.has("end") & (end != old_end)
        is_clipped = np.fmin(end, old_end) >= batch.number("recording_duration") - _CLIPPING_SECONDS
        is_recut = has_new_start | (has_new_end & ~is_clipped)
    is_converted = batch.has("original_audio")
    is_restated = mask(batch["redeclared"]) | has_new_start | has_new_end
    return Edits(
        text=only(batch.has("original_transcript"), batch["transcript"]),
        audio=only(is_converted, batch["audio"]),
        replaced_audio=batch["original_audio"],
        channel=pa.array(np.zeros(len(batch), np.int64), mask=~(is_converted & batch.has("channel"))),
        start=only(has_new_start, batch["start"]),
        end=only(has_new_end, batch["end"]),
        duration=only(is_restated, batch["declared_duration"]),
        rate=only(is_restated, batch["declared_rate"]),
        is_restated=is_restated,
        is_recut=is_recut,
    )


def store_plan(workspace: Workspace, extent: Extent, start: Planned) -> None:
    """Stores a batch's plan, so that `repaired` can go on from it once the audio is converted."""
    workspace.spool("planned", BATCH).write(extent.number, start.batch.table)
    workspace.spool("plan", _PLAN).write_columns(extent.number, extent.rows, start.plan._asdict())
    workspace.spool("corrections", DRAFTS).write(extent.number, start.fixes)
    workspace.spool("causes", DRAFTS).write(extent.number, start.plan.causes)


def _stored_plan(workspace: Workspace, extent: Extent) -> Planned | None:
    if (plan := workspace.spool("plan", _PLAN).get(extent.number)) is None:
        return None
    batch = Batch(workspace.spool("planned", BATCH).read(extent.number), workspace.contexts[extent.input])
    fixes, causes = (workspace.spool(name, DRAFTS).read(extent.number) for name in ("corrections", "causes"))
    return Planned(
        batch,
        fixes,
        ConversionPlan(
            mask(plan["rows"]), mask(plan["clips"]), numbers(plan["rates"]), plan["obstacles"], causes
        ),
    )


@dataclass
class Usual:
    """These are the counts of all batches. The batches themselves stay in the workspace."""

    corpus: Counts = field(default_factory=Counts)
    by_input: defaultdict[int, Counts] = field(default_factory=partial(defaultdict, Counts))
    characters: dict[int, dict[str, int]] = field(default_factory=dict)  # by batch, so none is counted twice

    def merge(self, result: tuple[Extent, Counts]) -> None:
        extent, counts = result
        self.corpus.merge(counts)
        self.by_input[extent.input].merge(counts)
        self.characters[extent.number] = counts.characters

    def with_norms(self, contexts: list[Context]) -> list[Context]:
        def norms(own: Counts) -> Norms:
            of_analyses = {
                step.name(): step.norm(own.of_analyses.get(step.name(), [])) for step in all_steps()
            }
            return norms_of(own, self.corpus, of_analyses)

        return [replace(each, norms=norms(self.by_input[number])) for number, each in enumerate(contexts)]


def _repair_batch(workspace: Workspace, extent: Extent) -> tuple[Extent, Counts]:
    batch, fixes = repaired(workspace, extent)
    batch = with_derived_columns(batch)
    workspace.spool("repaired", BATCH).write(extent.number, batch.table.drop_columns(_as_read(batch.context)))
    workspace.spool("fixes", DRAFTS, compressed=True).write(extent.number, fixes)
    tallies = {step.name(): [step.tally(batch)] for step in all_steps()}
    return extent, replace(batch.counts(), of_analyses=tallies)


def stored_repair(workspace: Workspace, extent: Extent, characters: dict[str, int] | None = None) -> Batch:
    context, table = workspace.contexts[extent.input], workspace.spool("repaired", BATCH).read(extent.number)
    as_read = workspace.evidence.rows.read(extent.number, _as_read(context))
    return Batch(with_columns(table, by_name(as_read)), context, characters)


def _as_read(context: Context) -> list[str]:
    """Returns the columns that no fix changes. They are most of a batch's bytes, so are stored once."""
    return ["id", "cells"] if context.converts_audio else ["id", "cells", "audio"]


def stored_fixes(workspace: Workspace, extent: Extent) -> pa.Table:
    return workspace.spool("fixes", DRAFTS).read(extent.number)


def repair(workspace: Workspace) -> Usual:
    usual = Usual()
    workspace.each_batch(_repair_batch, usual.merge)
    return usual
