"""From the kept rows of a report to the evidence of a run that reads just the chosen ones.

The rows keep the text and the audio that the report gave them. They are then judged as a check of the
dataset would judge them, and audio that the format cannot hold is converted.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.findings import joined_drafts, open_errors, run_row_rules
from corpuslint.engine.lengths import as_measured
from corpuslint.engine.prefixes import with_prefixes
from corpuslint.engine.workspace import Workspace
from corpuslint.errors import UsageError
from corpuslint.exporting.pool import Pool, pool_of, stems_of, sums_before
from corpuslint.exporting.query import Where
from corpuslint.exporting.request import Request
from corpuslint.formats.registry import all_formats
from corpuslint.formats.roles import parts_of
from corpuslint.outputs.evidence import Evidence, Extent
from corpuslint.outputs.schemas import BATCH
from corpuslint.outputs.spool import Spool
from corpuslint.pipeline.repair import as_if_repaired, repaired
from corpuslint.pipeline.setup import Setup
from corpuslint.report.whatif import stored_setup
from corpuslint.schema.arrays import (
    Mask,
    Positions,
    fill,
    hexadecimal,
    integers,
    mask,
    present,
    taken,
    with_columns,
)
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.schema.keys import firsts, groups, mix
from corpuslint.schema.locations import COMMAND

UNFIT = pa.schema({"row": pa.int64(), "rule": pa.string(), "message": pa.string()})
_OF_THE_REPAIR = (
    "original_transcript", "edited_transcript", "text_prefix", "original_audio", "obstacle", "foregone_rate",
)  # fmt: skip
_RATE, _FORMAT = "wrong-sample-rate", "wrong-audio-format"


def target_contexts(
    evidence: Evidence, checked: Setup, request: Request, sources: list[str]
) -> list[Context]:
    """A format that is one trainer's own is judged by its profile, whichever the check had."""
    options, target = checked.options, all_formats().get(request.to or "")
    if request.sample_rate and not options.reading.decodes:
        raise UsageError(
            "--sample-rate converts audio, which this check did not decode. Check at --depth decode."
        )
    own = options.trainer.profile and checked.context(evidence.inputs[0]).profile.manifest == request.to
    converts, dropped = options.reading.decodes, [_RATE] * bool(request.sample_rate)
    changes: dict[str, Any] = {"to": request.to, "no_clean": False, "output_paths": request.output_paths}
    changes |= {"no_progress": request.no_progress or None}
    changes |= {"profile": None if own or not target else target.profile, "sample_rate": request.sample_rate}
    setup = stored_setup(evidence, changes | {"fix": converts, "unsafe_fixes": converts, "drop": dropped}, ())
    severities = setup.context(evidence.inputs[0], sources[0]).profile.severity
    only_warn = {name for name, rule in setup.rules.items() if rule.severity == WARNING}
    only_warn -= {name for name in only_warn if severities.get(name) == ERROR}
    only_warn -= {"unread-column"}  # for which --to refuses an input
    ignored = {*setup.options.selection.ignore, *only_warn} - {*dropped}
    setup.options = setup.options.replaced(ignore=tuple(ignored))
    # Kaldi dirs at 8 kHz stay so and take their settings along, unless other inputs are merged in.
    recipe = evidence.inputs[0].recipe
    is_shared = all(
        each.format == request.to and each.recipe and recipe and each.recipe.changes == recipe.changes
        for each in evidence.inputs
    )
    recipe = recipe if is_shared and not setup.options.trainer.sample_rate else None
    # In a Kaldi dir, either every row is a segment or none is.
    all_spans = bool(target and target.cuts_only_mono) and any(each.has_spans for each in evidence.inputs)
    return [
        setup.context(replace(each, recipe=recipe, has_spans=each.has_spans or all_spans), name)
        for each, name in zip(evidence.inputs, sources, strict=True)
    ]


def unfit_for(rows: Mask, rule: str, message: str) -> pa.Table:
    at = np.flatnonzero(rows)
    return pa.table([at, [rule] * len(at), [message] * len(at)], UNFIT)


def _first_of_each(*unfit: pa.Table) -> pa.Table:
    found = pa.concat_tables(unfit)
    return found.take(groups(integers(found["row"]))[0])


def unfit_rows(batch: Batch) -> pa.Table:
    """Returns the first error of each row that has one. The batch is repaired for its target."""
    drafts = joined_drafts(run_row_rules(batch))
    errors = drafts.filter(present(drafts["position"]) & open_errors(drafts))
    name = batch.context.copy_format.name
    uncut = f"--to {name} can hold it only as a clip of its own, and none could be cut."
    return _first_of_each(
        pa.table([errors["position"].cast(pa.int64()), errors["rule"], errors["message"]], UNFIT),
        # These hold whatever rules are switched off.
        unfit_for(~batch.has("audio") & ~batch.has("command"), _FORMAT, "It has no audio."),
        unfit_for(batch.needs_own_clip(), _FORMAT, uncut),
    )


class Survey(NamedTuple):
    """These are the kept rows of a report."""

    pool: Pool
    is_wanted: Mask  # by --where
    needs_converting: Mask
    unfit: pa.Table  # by their rows in the report
    stated: dict[str, set[str]]  # as `Where.notes` takes it


class Surveyor(NamedTuple):
    targets: list[Context]
    given: list[dict[str, int]]  # for each input, the part of each of its splits
    records: Spool
    where: Where | Mask | None

    def survey(self, workspace: Workspace, kept: Mask) -> Survey:
        found: list[Survey | None] = []
        workspace.each_batch(self._survey, found.append, lambda extent: np.flatnonzero(kept[extent.span]))
        pools, wanted, converting, unfit, names = zip(*filter(None, found), strict=True)
        stated = defaultdict[str, set[str]](set)
        for source, own in (each for of_batch in names for each in of_batch.items()):
            stated[source] |= own
        pool = Pool._make(map(np.concatenate, zip(*pools, strict=True)))
        return Survey(
            pool, np.concatenate(wanted), np.concatenate(converting), pa.concat_tables(unfit), stated
        )

    def _survey(self, workspace: Workspace, extent: Extent, kept: Positions) -> Survey | None:
        if not len(kept):
            return None
        batch, target = repaired(workspace, extent).batch, self.targets[extent.input]
        if (records := self.records.get(extent.number)) is not None:
            batch = batch.changed({"record": records["record"]})
        batch = batch if len(kept) == len(batch) else Batch(taken(batch.table, kept), batch.context)
        parts, stems, source = self.given[extent.input], stems_of(batch), str(target.source)
        places = pc.index_in(parts_of(batch.input, batch["split"]), pa.array(parts, pa.string()))
        pool = pool_of(batch, extent.input, np.array([*parts.values()])[integers(places)], stems)
        wanted, stated = self._wanted(batch, source)
        rows = with_prefixes(Batch(batch.table, target))
        rows = rows.changed(dict.fromkeys(_OF_THE_REPAIR) | {"samples": rows["measured_samples"]})
        table = rows.table if wanted.all() else taken(rows.table, np.flatnonzero(wanted))
        converting, unfit = np.zeros_like(wanted), UNFIT.empty_table()
        if len(table):
            _drafts(workspace).write(
                extent.number, with_columns(table, {"explicit_id": stems.filter(wanted)})
            )
            trial = as_if_repaired(as_measured(table, target))
            uncut = trial.needs_own_clip()
            if uncut.any() and not target.options.reading.decodes:
                raise UsageError(
                    f"{batch.input.given}: --to {target.copy_format.name} needs some of its rows cut into"
                    " clips, and this check decoded no audio. Check at --depth decode."
                )
            converting[wanted] = trial.has("original_audio")
            unfit = _first_of_each(_from_commands(table, converting[wanted] | uncut), unfit_rows(trial))
            unfit = with_columns(unfit, {"row": table["row"].take(unfit["row"])})
        return Survey(pool, wanted, converting, unfit, {source: stated})

    def _wanted(self, batch: Batch, source: str) -> tuple[Mask, set[str]]:
        if isinstance(self.where, Where):
            return self.where.matches(batch, source)
        return ~batch.none() if self.where is None else self.where[integers(batch["row"])], set()


def _from_commands(table: pa.Table, to_convert: Mask) -> pa.Table:
    """A stored report is no consent to run a command."""
    message = "Its audio comes from a command, which only a check runs. Check with --run-commands --to csv."
    needs_shell = mask(pc.equal(table["storage"], COMMAND)) | ~present(table["peak"])
    return unfit_for(to_convert & present(table["command"]) & needs_shell, _FORMAT, message)


def _drafts(workspace: Workspace) -> Spool:
    return workspace.spool("drafts", BATCH, compressed=True)


class _Ids(NamedTuple):
    """An id is a row's stem, then a digest of that and its audio. Only the same again gets a number too."""

    digest: np.ndarray
    repeat: np.ndarray

    @classmethod
    def of(cls, pool: Pool) -> "_Ids":
        zero = np.zeros(1, np.uint64)
        digest = mix(pool.identity, pool.stem, zero, zero) >> np.uint64(16)
        first = firsts(mix(pool.stem, digest))
        is_repeat = first != np.arange(len(first))
        return cls(digest, sums_before(np.ones(len(first)), first) if is_repeat.any() else is_repeat)

    def at(self, stems: pa.Array, rows: Positions) -> pa.Array:
        digits = pc.binary_slice(hexadecimal(pa.array(self.digest[rows])).cast(pa.binary()), 4, 16)
        ids = fill("{stem}_{digits}", stem=stems, digits=digits)
        if (repeat := self.repeat[rows]).any():
            ids = pc.if_else(repeat > 0, fill("{id}-{number}", id=ids, number=repeat + 1), ids)
        return ids


def chosen_workspace(
    workspace: Workspace, targets: list[Context], pool: Pool, chosen: Positions, parts: pa.Array
) -> Workspace:
    """`chosen` are places in the pool, which ascend, and `parts` has the name of the part of each."""
    unique, rows, evidence = _Ids.of(pool), pool.row[chosen], Evidence(workspace.scratch / "chosen")
    evidence.rows = Spool(evidence.folder, "rows", BATCH, compressed=True)
    new: dict[int, Extent] = {}
    for extent in workspace.evidence.extents:
        if count := len(rows[own := extent.part_of(rows)]):
            new[extent.number] = Extent(len(new), extent.input, int(own.start), count)
    splits = pc.unique(parts).to_pylist()
    inputs = [
        replace(each.input, role=None, roles_by_split=True, splits=splits, uncarried=read.input.uncarried)
        for each, read in zip(targets, workspace.contexts, strict=True)
    ]
    evidence.extents, evidence.inputs = list(new.values()), inputs

    def write(workspace: Workspace, old: Extent) -> None:
        if extent := new.get(old.number):
            table = _drafts(workspace).read(old.number)
            if len(table) > extent.rows:
                table = taken(table, np.searchsorted(integers(table["row"]), rows[extent.span]))
            ids = unique.at(table["explicit_id"], chosen[extent.span])
            evidence.rows.write(
                extent.number, with_columns(table, {"explicit_id": ids, "split": parts[extent.span]})
            )
        _drafts(workspace).path(old.number).unlink(missing_ok=True)

    workspace.each_batch(write, lambda _: None)
    contexts = [replace(context, input=input) for context, input in zip(targets, inputs, strict=True)]
    return Workspace(evidence, contexts, workspace.scratch, workspace.runner)
