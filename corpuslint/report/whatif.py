"""Using a run's evidence again: under other settings, with other texts, or to copy other rows."""

import contextlib
import os
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.decisions.applying import Decisions, review
from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.corpus import bare_texts
from corpuslint.engine.findings import joined_drafts, run_row_rules
from corpuslint.engine.lengths import as_measured
from corpuslint.engine.rule import FAMILIES
from corpuslint.engine.workspace import Workspace
from corpuslint.errors import NoRoomError, UsageError, machine_errors
from corpuslint.formats.plan import splits_folder
from corpuslint.measure.children import Children, default_workers
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.runner import LocalRunner
from corpuslint.outputs.evidence import Evidence, Extent
from corpuslint.outputs.names import ALPHABET_COPY, CLEAN, CONVERTED_AUDIO, EVIDENCE
from corpuslint.outputs.publish import OutputDir, files_under
from corpuslint.outputs.schemas import BATCH
from corpuslint.pipeline.clean import Chosen, Copies, planned_copies
from corpuslint.pipeline.convert import convert
from corpuslint.pipeline.measure import NOTHING_OPENED
from corpuslint.pipeline.places import protect
from corpuslint.pipeline.repair import as_if_repaired, repaired
from corpuslint.pipeline.run import judge_and_write, publish
from corpuslint.pipeline.setup import Setup
from corpuslint.pipeline.unchanged import Watcher
from corpuslint.report.baseline import finisher
from corpuslint.rules import all_rules
from corpuslint.schema.arrays import Mask, by_name, conform, present, taken
from corpuslint.schema.keys import keys
from corpuslint.schema.urls import secrets_of_report, using_secrets
from corpuslint.settings.models import forget_models
from corpuslint.settings.options import Options, Reading
from corpuslint.storage.retrying import patience


def stored_setup(evidence: Evidence, changes: dict[str, Any], rules: Iterable[Any]) -> Setup:
    stored = Options().changed(evidence.settings["options"])
    patience.timeout = stored.running.timeout
    forget_models()
    known = all_rules(rules)
    # A custom rule of the first run may not be at hand now.
    lists = {
        name: tuple(each for each in getattr(stored.selection, name) if each in known or each in FAMILIES)
        for name in ("ignore", "drop")
    }
    stored = stored.replaced(audio_root=None, no_html=True, baseline=None, **lists)
    copy = evidence.folder / ALPHABET_COPY
    return Setup(
        stored.changed(changes),
        known,
        profiles=None if changes.get("profile") else evidence.settings["profiles"],
        alphabet_copy=copy if copy.exists() and not changes.get("alphabet") else None,
    )


def rejudge(folder: Path, output: str, changes: dict[str, Any], rules: Iterable[Any]) -> None:
    for name in Reading.__struct_fields__:
        if changes.get(name) is not None:
            raise UsageError(
                f"'{name}' changes what is read, so it needs a new check. The cache makes that quick."
            )
    if os.path.realpath(output) == os.path.realpath(folder):
        raise UsageError("A report cannot be judged again into its own folder. Choose another output.")
    _judge_into(output, Evidence.load(folder / EVIDENCE), changes, rules)


def apply_decisions(folder: Path, decisions: str, rules: Iterable[Any]) -> None:
    """Judges a report again in place, so the result must be what a check would give."""
    original = Evidence.load(folder / EVIDENCE)
    if absent := _absent_rules(original, all_rules(rules)):
        raise UsageError(
            f"The run had the custom rule {absent[0]}, which is not at hand here. Run the check again: it"
            " applies the decisions."
        )
    changes = {"decisions": decisions, "no_html": original.settings["options"]["no_html"]}
    _judge_into(str(folder), original, changes, rules, is_in_place=True)


def _judge_into(
    output: str, original: Evidence, changes: dict[str, Any], rules: Iterable[Any], is_in_place: bool = False
) -> None:
    setup = stored_setup(original, changes | {"output": output}, rules)
    decided_in = setup.options.reviewing.decisions if changes.get("decisions") else None
    decisions = Decisions.read(decided_in, setup.options.reading.encoding) if decided_in else None
    with (
        machine_errors(output),
        using_secrets(secrets_of_report(original.folder.parent)),
        contextlib.closing(Children()) as children,
        OutputDir(output).opened() as target,
    ):
        finish = finisher(setup.options, children)
        protect(target, original, filter(None, [decided_in]))
        evidence = original.copied_to(target.staged / EVIDENCE)
        evidence.inputs[0].notes += _caveats(original, setup)
        workspace = _workspace(evidence, setup, target.scratch, children)
        watcher = _watcher(setup, children)
        needed = {
            number
            for number, context in enumerate(workspace.contexts)
            if is_in_place or (context.copy_opens_input and not setup.options.outcome.no_clean)
        }
        stale = watcher.changes(workspace, needed)
        if is_in_place:
            refuse_changes(stale)
        if decisions:
            review(evidence, decisions, {*setup.rule_names, *original.settings["rules"]})
        not_copied = {number: f"{change}, so there is no clean copy." for number, change in stale.items()}
        with watcher.watching(workspace, needed - stale.keys()):
            if is_in_place and any(context.converts_audio for context in workspace.contexts):
                _convert_for_decisions(workspace, target, watcher)
            no_room = judge_and_write(workspace, setup, target, NOTHING_OPENED, finish, not_copied)
        publish(target, setup.options, no_room)


def _convert_for_decisions(workspace: Workspace, output: OutputDir, watcher: Watcher) -> None:
    """Converts the audio of rows that an edit has saved, which the check skipped as lost anyway."""
    assert workspace.runner
    output.refuse_links(CONVERTED_AUDIO)
    measurer = Measurer(workspace.runner, output.scratch, None, workspace.contexts[0].options.running)
    convert(workspace, measurer, output.path / CONVERTED_AUDIO, watcher)


def _absent_rules(original: Evidence, known: Container[str]) -> list[str]:
    return [name for name in original.settings["rules"] if name not in known]


def _workspace(evidence: Evidence, setup: Setup, scratch: Path, children: Children) -> Workspace:
    return Workspace(evidence, setup.contexts(evidence), scratch, LocalRunner(children, default_workers()))


def _watcher(setup: Setup, children: Children) -> Watcher:
    return Watcher(children, setup.options.running.timeout, of_all_clips=False)


def _caveats(original: Evidence, setup: Setup) -> Iterator[str]:
    if absent := _absent_rules(original, setup.rules):
        yield f"Not checked: {', '.join(absent)}, of the first run. Pass custom rules again, as rules=."
    if original.settings["options"].get("baseline") and not setup.options.reviewing.baseline:
        yield "The first run's baseline was not compared with again, so every finding counts."
    if setup.options.fixing.fix and not original.settings["options"]["fix"]:
        yield "No audio was converted: that needs a new check with --fix."


def refuse_changes(changes: dict[int, str]) -> None:
    for change in changes.values():
        raise UsageError(f"{change} since this report was made. Run the check again.")


def write_clean(folder: Path, chosen: Mask, output: str, rules: Iterable[Any]) -> list[Path]:
    evidence = Evidence.load(folder / EVIDENCE)
    setup = stored_setup(evidence, {"no_clean": False}, rules)
    final, inputs = Path(os.path.realpath(output)), range(len(evidence.inputs))
    for name in (name for input in evidence.inputs for name in (input.name, splits_folder(input.name))):
        if os.path.lexists(final / name):
            raise UsageError(
                f"{os.path.join(output, name)} exists already. Remove it, or choose another output."
            )
    with (
        machine_errors(output),
        using_secrets(secrets_of_report(folder)),
        contextlib.closing(Children()) as children,
    ):
        final.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            dir=final, prefix=".staging-", ignore_cleanup_errors=True
        ) as scratch:
            staged, watcher = Path(scratch, CLEAN), _watcher(setup, children)
            workspace = _workspace(evidence, setup, Path(scratch), children)
            refuse_changes(watcher.changes(workspace, inputs))
            with watcher.watching(workspace, inputs):
                copies = Copies(workspace, staged, final, planned_copies(workspace))
                copies.write(_choose, given=lambda extent: chosen[extent.span])
                if copies.no_room:
                    raise NoRoomError(copies.no_room)
            for name in files_under(staged):
                if not os.path.lexists(final / name):
                    os.renames(staged / name, final / name)
    return [Path(output, copy.name) for copy in map(copies.copy_of, inputs) if copy.usable]


def _choose(workspace: Workspace, extent: Extent, rows: Mask) -> Chosen:
    batch = repaired(workspace, extent).batch
    return Chosen(batch, rows & batch.has("cells"))


class Trial(NamedTuple):
    """A trial is what the row rules say of one row alone. Only the difference between its sides counts."""

    is_new_text: bool  # after any fixes
    has_new_words: bool  # as the rules that compare rows see them: case and punctuation aside
    before: set[str]  # the rules that report it with the text that the report has
    after: list[dict[str, object]]  # the drafts of its findings with the new one


def tried(
    evidence: Evidence, contexts: list[Context], edits: Mapping[int, str | None]
) -> Iterator[tuple[int, Trial]]:
    """Judges edited rows alone. `edits` has each row's text, or None for the one that was read."""
    wanted = np.array(sorted(edits), np.intp)
    for extent in evidence.extents:
        if len(rows := wanted[extent.part_of(wanted)]):
            table, context = taken(evidence.table(extent), rows - extent.first_row), contexts[extent.input]
            texts = pa.array([edits[row] for row in rows.tolist()], pa.string())
            old, new = (_repaired(table, each, context) for each in (table["edited_transcript"], texts))
            is_new_text = (keys(old["transcript"]) != keys(new["transcript"])).tolist()
            has_new_words = (keys(bare_texts(old)) != keys(bare_texts(new))).tolist()
            before = [{str(each["rule"]) for each in own} for own in _drafts(old)]
            trials = map(Trial, is_new_text, has_new_words, before, _drafts(new))
            yield from zip(rows.tolist(), trials, strict=True)


def _repaired(table: pa.Table, edits: pa.Array, context: Context) -> Batch:
    columns = by_name(table) | {"edited_transcript": edits, "decision": None, "accepts": None}
    return as_if_repaired(as_measured(conform(BATCH, len(table), columns), context))


def _drafts(batch: Batch) -> list[list[dict[str, object]]]:
    drafts = joined_drafts(run_row_rules(batch))
    by_row: list[list[dict[str, object]]] = [[] for _ in range(len(batch))]
    for draft in drafts.filter(present(drafts["position"])).to_pylist():
        by_row[draft["position"]].append(draft)
    return by_row
