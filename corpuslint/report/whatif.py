"""Using a run's evidence again: under other settings, or to write another choice of rows."""

import contextlib
import os
import tempfile
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

from corpuslint.engine.rule import FAMILIES
from corpuslint.errors import UsageError, machine_errors
from corpuslint.execute.children import Children
from corpuslint.execute.resources import default_workers
from corpuslint.execute.runners import LocalRunner
from corpuslint.formats.textfile import file_digest
from corpuslint.formats.writing import close_all
from corpuslint.model.arrays import Mask
from corpuslint.model.vault import using_vault, vault_of
from corpuslint.report.finishing import finisher
from corpuslint.rules import all_rules
from corpuslint.settings.options import Options, Reading
from corpuslint.sources import files
from corpuslint.sources.retrying import patience
from corpuslint.stages.measure import NOTHING_OPENED
from corpuslint.stages.pipeline import judge_and_publish
from corpuslint.stages.repair import repaired
from corpuslint.stages.review import Decisions, review
from corpuslint.stages.setup import Setup
from corpuslint.stages.workspace import Workspace
from corpuslint.stages.write import clean_writer, render_clean
from corpuslint.store.evidence import ALPHABET_COPY, EVIDENCE, Evidence, Extent
from corpuslint.store.ledger import files_under
from corpuslint.store.publish import OutputDir


def _setup(evidence: Evidence, changes: dict[str, Any], rules: Iterable[Any]) -> Setup:
    stored = Options().changed(evidence.settings["options"])
    patience.timeout = stored.running.timeout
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
    """In place, so the result must be what a check would give."""
    original = Evidence.load(folder / EVIDENCE)
    with machine_errors(str(folder)), using_vault(vault_of(folder)):
        _require_unchanged(original)
    if absent := _absent_rules(original, all_rules(rules)):
        raise UsageError(
            f"The run had the custom rule {absent[0]}, which is not at hand here. Run the check again: it"
            " applies the decisions."
        )
    changes = {"decisions": decisions, "no_html": original.settings["options"]["no_html"]}
    _judge_into(str(folder), original, changes, rules)


def _judge_into(output: str, original: Evidence, changes: dict[str, Any], rules: Iterable[Any]) -> None:
    setup = _setup(original, changes | {"output": output}, rules)
    decided_in = setup.options.reviewing.decisions if changes.get("decisions") else None
    decisions = Decisions.read(decided_in, setup.options.reading.encoding) if decided_in else None
    with (
        machine_errors(output),
        using_vault(vault_of(original.folder.parent)),
        contextlib.closing(Children()) as children,
        OutputDir(output).opened() as target,
    ):
        finish, inputs = finisher(setup.options, children), original.inputs
        target.protect(
            [*(each.path for each in inputs), *filter(None, [decided_in])], (each.name for each in inputs)
        )
        evidence = original.copied_to(target.staged / EVIDENCE)
        evidence.inputs[0].notes += _caveats(original, setup)
        if decisions:
            review(evidence, decisions, {*setup.rule_names, *original.settings["rules"]})
        judge_and_publish(_workspace(evidence, setup, target.scratch), setup, target, NOTHING_OPENED, finish)


def _absent_rules(original: Evidence, known: Container[str]) -> list[str]:
    return [name for name in original.settings["rules"] if name not in known]


def _workspace(evidence: Evidence, setup: Setup, scratch: Path) -> Workspace:
    return Workspace(evidence, setup.contexts(evidence), scratch, LocalRunner(Children(), default_workers()))


def _caveats(original: Evidence, setup: Setup) -> Iterator[str]:
    if absent := _absent_rules(original, setup.rules):
        yield f"Not checked: {', '.join(absent)}, of the first run. Pass custom rules again, as rules=."
    if original.settings["options"].get("baseline") and not setup.options.reviewing.baseline:
        yield "The first run's baseline was not compared with again, so every finding counts."
    if setup.options.fixing.fix and not original.settings["options"]["fix"]:
        yield "No audio was converted: that needs a new check with --fix."


def _require_unchanged(evidence: Evidence) -> None:
    files.forget()
    for input in evidence.inputs:
        for path, known in (input.digests | input.stamps).items():
            if (
                not files.is_file(path)
                or (file_digest if isinstance(known, str) else files.stamp)(path) != known
            ):
                state = "has changed" if files.exists(path) else "has gone"
                raise UsageError(f"{path} {state} since this report was made. Run the check again.")


def write_clean(folder: Path, chosen: Mask, output: str, rules: Iterable[Any]) -> list[Path]:
    evidence = Evidence.load(folder / EVIDENCE)
    with machine_errors(output), using_vault(vault_of(folder)):
        _require_unchanged(evidence)
    setup = _setup(evidence, {}, rules)
    final = Path(os.path.realpath(output))
    for input in evidence.inputs:
        if os.path.lexists(final / input.name):
            raise UsageError(
                f"{os.path.join(output, input.name)} exists already. Remove it, or choose another output."
            )
    with machine_errors(output), using_vault(vault_of(folder)):
        final.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=final, prefix=".staging-", ignore_cleanup_errors=True) as staged:
            workspace = _workspace(evidence, setup, Path(staged))
            written = [Path(output, name) for name in _write_copies(workspace, chosen, Path(staged), final)]
            for name in files_under(Path(staged)):
                if not os.path.lexists(final / name):
                    os.renames(Path(staged, name), final / name)
    return written


def _write_copies(workspace: Workspace, chosen: Mask, staged: Path, final: Path) -> list[str]:
    """Returns the names of those that are usable."""
    writers = [clean_writer(context, staged, final) for context in workspace.contexts]

    def render(workspace: Workspace, extent: Extent) -> tuple[int, Any]:
        batch = repaired(workspace, extent).batch
        return extent.input, render_clean(
            writers[extent.input], batch, chosen[extent.span] & batch.has("cells")
        )

    def merge(part: tuple[int, Any]) -> None:
        input, rendered = part
        if rendered is not None:
            writers[input].append(rendered)

    workspace.each_batch(render, merge)
    return [copy.name for copy in close_all(writers) if copy.usable]
