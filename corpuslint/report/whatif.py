"""Using a run's evidence again: under other settings, or to write another choice of rows."""

import contextlib
import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from corpuslint.engine.custom import all_rules
from corpuslint.engine.rule import FAMILIES
from corpuslint.errors import UsageError, machine_errors
from corpuslint.execute.children import Children
from corpuslint.execute.resources import default_workers
from corpuslint.formats.textfile import file_digest
from corpuslint.model.arrays import Mask
from corpuslint.settings.options import Options, Reading
from corpuslint.stages.judge import prepare
from corpuslint.stages.outputs.clean import CleanCopy
from corpuslint.stages.pipeline import ALPHABET_COPY, judge_and_publish
from corpuslint.stages.setup import Settings
from corpuslint.store.evidence import Evidence
from corpuslint.store.publish import OutputDir, files_under


def _settings(evidence: Evidence, changes: dict[str, Any], rules: Iterable[Any]) -> Settings:
    stored = Options().changed(evidence.settings["options"])
    known = all_rules(rules)
    # A custom rule of the first run may not be at hand now.
    lists = {
        name: tuple(each for each in getattr(stored.selection, name) if each in known or each in FAMILIES)
        for name in ("ignore", "drop")
    }
    stored = stored.replaced(audio_root=None, no_html=True, **lists)
    copy = evidence.folder / ALPHABET_COPY
    return Settings(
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
    original = Evidence.load(folder / "evidence")
    settings = _settings(original, changes | {"output": output}, rules)
    with (
        machine_errors(output),
        OutputDir(output).opened() as target,
        contextlib.closing(Children()) as children,
    ):
        target.protect(
            (source.path for source in original.sources), (source.name for source in original.sources)
        )
        evidence = original.copied_to(target.staged / "evidence")
        evidence.sources[0].notes += _caveats(original, settings)
        files = {"decoded": 0, "cached": 0}
        judge_and_publish(
            evidence,
            settings,
            settings.contexts(evidence.sources),
            target,
            files,
            children,
            default_workers(),
        )


def _caveats(original: Evidence, settings: Settings) -> Iterator[str]:
    if absent := [name for name in original.settings["rules"] if name not in settings.rules]:
        yield f"Not checked: {', '.join(absent)}, of the first run. Pass custom rules again, as rules=."
    if settings.options.fixing.fix and not original.settings["options"]["fix"]:
        yield "No audio was converted: that needs a new check with --fix."


def _require_unchanged(evidence: Evidence) -> None:
    for source in evidence.sources:
        for path, digest in source.digests.items():
            if not os.path.isfile(path) or file_digest(path) != digest:
                state = "has changed" if os.path.exists(path) else "has gone"
                raise UsageError(f"{path} {state} since this report was made. Run the check again.")


def write_clean(folder: Path, chosen: Mask, output: str, rules: Iterable[Any]) -> list[Path]:
    evidence = Evidence.load(folder / "evidence")
    _require_unchanged(evidence)
    contexts = _settings(evidence, {}, rules).contexts(evidence.sources)
    final = Path(os.path.realpath(output))
    for source in evidence.sources:
        if os.path.lexists(final / source.name):
            raise UsageError(
                f"{os.path.join(output, source.name)} exists already. Remove it, or choose another output."
            )
    with machine_errors(output):
        final.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=final, prefix=".staging-", ignore_cleanup_errors=True) as staged:
            written = []
            for index, pieces in itertools.groupby(evidence.pieces, key=lambda piece: piece.source):
                copy = CleanCopy(contexts[index], Path(staged), final)
                for piece in pieces:
                    batch, _ = prepare(evidence, piece, contexts[index])
                    copy.add(
                        batch, chosen[piece.first_row : piece.first_row + piece.rows] & batch.has("cells")
                    )
                if copy.close().usable:
                    written.append(Path(output, contexts[index].source.name))
            for name in files_under(Path(staged)):
                if not os.path.lexists(final / name):
                    os.renames(Path(staged, name), final / name)
    return written
