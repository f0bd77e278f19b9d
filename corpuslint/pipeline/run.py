"""The stages in order: read, measure, repair, judge, decide, write."""

import itertools
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from corpuslint.engine.context import Context
from corpuslint.engine.norms import norms_of
from corpuslint.engine.rule import DECLARED
from corpuslint.engine.workspace import Workspace
from corpuslint.errors import NoRoomError, UsageError
from corpuslint.formats.discovery import find_inputs
from corpuslint.formats.reading import Input
from corpuslint.measure.children import Children
from corpuslint.measure.cluster import runner_for
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.runner import LocalRunner
from corpuslint.measure.tar_index import TarIndexer
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import CACHE, CLEAN, CONVERTED_AUDIO, EVIDENCE
from corpuslint.outputs.publish import OutputDir
from corpuslint.pipeline.clean import Copies, refuse_inexpressible
from corpuslint.pipeline.convert import convert
from corpuslint.pipeline.copies import find_copies
from corpuslint.pipeline.judge import judge
from corpuslint.pipeline.listen import measure_and_listen
from corpuslint.pipeline.measure import audio_job_kind, measure
from corpuslint.pipeline.opinion import ask_model, transcriber_for
from corpuslint.pipeline.places import protect, settle_places
from corpuslint.pipeline.read import read
from corpuslint.pipeline.repair import repair
from corpuslint.pipeline.review import Decisions, review
from corpuslint.pipeline.setup import Setup
from corpuslint.pipeline.unchanged import Watcher
from corpuslint.pipeline.write import write
from corpuslint.schema.decisions import HISTORY_SUFFIX
from corpuslint.schema.jobs import BY_DEPTH
from corpuslint.schema.urls import keep_secrets_for
from corpuslint.settings.options import Options
from corpuslint.storage.status import AUDIO_EXTENSIONS

# Gets the folder of the whole report, just before it is published.
AddViews = Callable[[Path], None]

_LARGE_INPUT_BYTES = 1 << 20
_FILES_LOOKED_AT = 64


def run_check(
    paths: Sequence[str],
    setup: Setup,
    chosen: Collection[str],
    children: Children,
    workers: int,
    client: Any,
    add_views: AddViews,
) -> None:
    """`chosen` names the options that the user gave."""
    options = setup.options
    trainer, reading, running = options.trainer, options.reading, options.running
    decided_in = options.reviewing.decisions
    decisions = Decisions.read(decided_in, reading.encoding) if decided_in else None
    # A glob takes in the file of decisions and its history as soon as there are any.
    ours = [os.path.realpath(decided_in) + suffix for suffix in ("", HISTORY_SUFFIX)] if decided_in else []
    inputs = find_inputs([path for path in paths if not ours or os.path.realpath(path) not in ours], reading)
    places = settle_places(options, inputs, chosen)
    inputs[0].notes += places.notes
    is_local = client is None and not running.scheduler
    if is_local and reading.depth in BY_DEPTH and workers > 1 and _is_large(inputs):
        children.start_one(BY_DEPTH[reading.depth])
    with (
        places.output.opened() as output,
        runner_for(children, workers, running.scheduler, client, running.timeout) as runner,
    ):
        for folder, is_written in (
            (CACHE, places.cache == output.path / CACHE),
            (CONVERTED_AUDIO, options.fixing.fix or reading.to),
        ):
            if is_written:
                output.refuse_links(folder)
        transcriber = transcriber_for(reading, places.cache, workers)
        evidence = Evidence(output.staged / EVIDENCE)
        evidence.working_directory = os.getcwd()
        measurer = Measurer(runner, output.scratch, places.cache, running)
        # Listening needs a model before it decodes, so then shards are only listed here.
        kind = audio_job_kind(reading.depth) if reading.depth in BY_DEPTH and not reading.listens else None
        indexer = TarIndexer(measurer, kind, output.scratch, places.cache)
        watcher = Watcher(runner.children, running.timeout)
        read(inputs, reading, evidence, indexer.members, watcher)
        pa.default_memory_pool().release_unused()
        named = [each for each in (trainer.tokenizer, trainer.lang, decided_in) if isinstance(each, str)]
        # These may also be built-in names, which an output dir is free to share.
        named += [
            each
            for each in (trainer.alphabet, trainer.profile)
            if isinstance(each, str) and os.path.isfile(each)
        ]
        protect(output, evidence, named)
        contexts = setup.contexts(evidence)
        workspace = Workspace(evidence, contexts, output.scratch, _runner_of_rules(runner, setup, contexts))
        _refuse_losing_columns(workspace)

        with watcher.watching(workspace, range(len(inputs))):
            if reading.listens:
                if decisions:  # so that it hears the edited texts
                    review(evidence, decisions, setup.rule_names, is_provisional=True)
                opened = measure_and_listen(workspace, measurer, places.cache)
            else:
                opened = measure(evidence, measurer, reading.depth)
            if decisions:
                review(evidence, decisions, setup.rule_names)
            refuse_inexpressible(workspace)
            if transcriber:
                ask_model(workspace, transcriber, runner)
            if reading.listens:
                find_copies(workspace, measurer, places.cache)
            if any(context.converts_audio for context in workspace.contexts):
                convert(workspace, measurer, output.path / CONVERTED_AUDIO)
            pa.default_memory_pool().release_unused()
            no_room = judge_and_write(workspace, setup, output, opened, add_views)
        publish(output, options, no_room)


def judge_and_write(
    workspace: Workspace,
    setup: Setup,
    output: OutputDir,
    opened: dict[str, int],
    add_views: AddViews,
    not_copied: Mapping[int, str] | None = None,
) -> str | None:
    """The stages that need only the evidence. Deciding is done batch by batch, as part of writing.

    `not_copied` says why some inputs get no copy. The result says why none did, if the disk was too full.
    """
    usual = repair(workspace)
    contexts = [
        replace(context, norms=norms_of(usual.by_input[number], usual.corpus))
        for number, context in enumerate(workspace.contexts)
    ]
    workspace = replace(workspace, contexts=contexts)
    judgement = judge(workspace, usual.characters)
    copies = Copies(workspace, output.staged / CLEAN, output.path / CLEAN, not_copied or {})
    write(workspace, judgement, usual.corpus, opened, output.staged, copies)
    setup.save_with(workspace.evidence)
    add_views(output.staged)
    return copies.no_room


def publish(output: OutputDir, options: Options, no_room: str | None) -> None:
    output.publish(with_copies=not options.outcome.no_clean, keeps_old_copies=bool(no_room))
    keep_secrets_for(output.path)
    if no_room:
        earlier = " The copies there are those of an earlier run." * output.has_copies()
        raise NoRoomError(f"{no_room} The report is in {output.given}.{earlier}")


def _runner_of_rules(runner: LocalRunner, setup: Setup, contexts: list[Context]) -> LocalRunner:
    if setup.rules.keys() - DECLARED.keys():
        return runner.here()  # a custom rule may count on the process that it was written in
    return runner.having({each.labels.library for each in contexts if each.labels.library})


def _refuse_losing_columns(workspace: Workspace) -> None:
    for context in workspace.contexts:
        input = context.input
        if input.unread and context.is_converted and context.policy.runs("unread-column"):
            raise UsageError(
                f"{input.given}: --to would lose the column '{input.unread[0]}', which may select a part"
                " of each file. Give spans as start and end, in seconds; or, if the files are cut already,"
                " pass --ignore unread-column."
            )


def _is_large(inputs: list[Input]) -> bool:
    """Whether a second child will have work, and so should load while the inputs are read."""
    if any(len(each.files) > 1 for each in inputs):
        return True
    files = (Path(each.path).glob("*") if os.path.isdir(each.path) else [Path(each.path)] for each in inputs)
    looked_at = (file for found in files for file in itertools.islice(found, _FILES_LOOKED_AT))
    # One long recording beside the tables is work for one child, however large it is.
    listings = (file for file in looked_at if file.suffix.lower() not in AUDIO_EXTENSIONS and file.is_file())
    return sum(file.stat().st_size for file in listings) > _LARGE_INPUT_BYTES
