"""The stages in order: read, measure, analyse, repair, judge, decide, write."""

import contextlib
import itertools
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.decisions.applying import Decisions, review
from corpuslint.engine.context import Context
from corpuslint.engine.rule import DECLARED
from corpuslint.engine.step import all_steps
from corpuslint.engine.workspace import Workspace
from corpuslint.errors import NoRoomError, UsageError
from corpuslint.formats.discovery import find_inputs
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import shard_suffixes
from corpuslint.measure.children import Children
from corpuslint.measure.cluster import runner_for
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.runner import LocalRunner
from corpuslint.measure.tar_index import TarIndexer
from corpuslint.measure.versions import package_version
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import CACHE, CLEAN, CONVERTED_AUDIO, EVIDENCE
from corpuslint.outputs.publish import OutputDir
from corpuslint.pipeline.clean import Copies, planned_copies, refuse_inexpressible
from corpuslint.pipeline.convert import convert
from corpuslint.pipeline.judge import judge
from corpuslint.pipeline.measure import audio_job_kind, measure
from corpuslint.pipeline.places import protect, settle_places
from corpuslint.pipeline.read import read
from corpuslint.pipeline.repair import repair
from corpuslint.pipeline.setup import Setup
from corpuslint.pipeline.unchanged import Watcher
from corpuslint.pipeline.write import write
from corpuslint.schema.decisions import HISTORY_SUFFIX
from corpuslint.schema.jobs import BY_DEPTH
from corpuslint.schema.urls import keep_secrets_for
from corpuslint.settings.options import Options
from corpuslint.storage import fetched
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
    """Runs a whole check. `chosen` names the options that the user gave."""
    options = setup.options
    decisions = Decisions.named_in(options)
    with opened_run(_inputs(paths, options), options, chosen, children, workers, client) as run:
        steps = [step(options, run.measurer) for step in all_steps() if step.is_wanted(options)]
        workspace = read_inputs(run, setup)
        with run.watcher.watching(workspace, range(len(run.inputs))):
            if decisions and options.reading.listens:  # so that the edited texts are heard
                review(workspace.evidence, decisions, setup.rule_names, is_provisional=True)
            opened = measure(workspace, run.measurer, steps)
            if decisions:
                review(workspace.evidence, decisions, setup.rule_names)
            refuse_inexpressible(workspace)
            for step in steps:
                step.run(workspace)
            if any(context.converts_audio for context in workspace.contexts):
                convert(workspace, run.measurer, run.output.path / CONVERTED_AUDIO)
            pa.default_memory_pool().release_unused()
            # The copy is the last to read.
            fetched.current = fetched.current._replace(share=fetched.SMALL_SHARE)
            no_room = judge_and_write(workspace, setup, run.output, opened, add_views)
        publish(run.output, options, no_room)


def _inputs(paths: Sequence[str], options: Options) -> list[Input]:
    decided_in = options.reviewing.decisions
    # A glob takes in the file of decisions and its history as soon as there are any.
    ours = [os.path.realpath(decided_in) + suffix for suffix in ("", HISTORY_SUFFIX)] if decided_in else []
    others = [path for path in paths if not ours or os.path.realpath(path) not in ours]
    return find_inputs(others, options.reading)


class Run(NamedTuple):
    inputs: list[Input]
    output: OutputDir
    measurer: Measurer
    watcher: Watcher


@contextlib.contextmanager
def opened_run(
    inputs: list[Input],
    options: Options,
    chosen: Collection[str],
    children: Children,
    workers: int,
    client: Any,
    kind: type[OutputDir] = OutputDir,
) -> Iterator[Run]:
    """Locks the output dir and connects to the workers."""
    reading, running = options.reading, options.running
    places = settle_places(options, inputs, chosen, kind)
    inputs[0].notes += places.notes
    is_local = client is None and not running.scheduler
    if is_local and reading.depth in BY_DEPTH and workers > 1 and _is_large(inputs):
        children.start_one(BY_DEPTH[reading.depth])
    with (
        places.output.opened() as output,
        runner_for(children, workers, running.scheduler, client, running.timeout) as runner,
    ):
        if places.cache == output.path / CACHE:
            output.refuse_links(CACHE)
        if options.fixing.fix or reading.to:
            output.refuse_links(CONVERTED_AUDIO)
        measurer = Measurer(runner, output.scratch, places.cache, running)
        yield Run(inputs, output, measurer, Watcher(runner.children, running.timeout))


def read_inputs(run: Run, setup: Setup) -> Workspace:
    """Reads the inputs, and refuses the run if it would harm one of them."""
    trainer, reading = setup.options.trainer, setup.options.reading
    evidence = Evidence(run.output.staged / EVIDENCE)
    evidence.working_directory = os.getcwd()
    # Listening needs a model before it decodes, so then shards are only listed here.
    kind = audio_job_kind(reading.depth) if reading.depth in BY_DEPTH and not reading.listens else None
    is_copied = not setup.options.outcome.no_clean
    # The rows of an Arrow file cannot be listed without its audio.
    wanted_again = shard_suffixes() if is_copied or reading.listens else (".arrow",)
    # Shards that are listened to and copied are read three times.
    is_read_thrice = reading.listens and is_copied and not (reading.to or setup.options.fixing.fix)
    share = fetched.LARGE_SHARE if is_read_thrice else fetched.SMALL_SHARE
    fetched.current = fetched.Fetched.inside(run.output.scratch, wanted_again, share)
    read(run.inputs, reading, evidence, TarIndexer(run.measurer, kind).members, run.watcher)
    pa.default_memory_pool().release_unused()
    named = [each for each in (trainer.tokenizer, trainer.lang, setup.options.reviewing.decisions) if each]
    # These may also be built-in names, which an output dir is free to share.
    named += [
        each for each in (trainer.alphabet, trainer.profile) if isinstance(each, str) and os.path.isfile(each)
    ]
    protect(run.output, evidence, named)
    contexts = setup.contexts(evidence)
    rereads = (each.converts_audio or (is_copied and each.copy_format.holds_audio) for each in contexts)
    if reading.listens or any(rereads):
        share = share if all(each.copy_format.holds_audio for each in contexts) else fetched.SMALL_SHARE
        fetched.current = fetched.current._replace(endings=("",), share=share)
    runner = _runner_of_rules(run.measurer.runner, setup, contexts)
    workspace = Workspace(evidence, contexts, run.output.scratch, runner)
    refuse_losing_columns(contexts)
    return workspace


def judge_and_write(
    workspace: Workspace,
    setup: Setup,
    output: OutputDir,
    opened: dict[str, int],
    add_views: AddViews,
    not_copied: Mapping[int, str] | None = None,
) -> str | None:
    """Runs the stages that need only the evidence. Deciding is done batch by batch, as part of writing.

    `not_copied` says why some inputs get no copy. The result says why none did, if the disk was too full.
    """
    usual = repair(workspace)
    workspace = replace(workspace, contexts=usual.with_norms(workspace.contexts))
    judgement = judge(workspace, usual.characters)
    outputs = planned_copies(workspace, not_copied or {})
    receipts = output.open_receipts(package_version, trusts_earlier=not setup.options.running.no_cache)
    copies = Copies(workspace, output.staged / CLEAN, output.path / CLEAN, outputs, receipts)
    write(workspace, judgement, usual.corpus, opened, output.staged, copies, not_copied or {})
    setup.save_with(workspace.evidence)
    add_views(output.staged)
    return copies.no_room


def publish(output: OutputDir, options: Options, no_room: str | None) -> None:
    output.publish(with_copies=not options.outcome.no_clean, keeps_old_copies=bool(no_room))
    keep_secrets_for(output.path)
    if no_room:
        earlier = " The copies there are those of an earlier run." if output.has_copies() else ""
        raise NoRoomError(f"{no_room} The report is in {output.given}.{earlier}")


def _runner_of_rules(runner: LocalRunner, setup: Setup, contexts: list[Context]) -> LocalRunner:
    if setup.rules.keys() - DECLARED.keys():
        return runner.here()  # a custom rule may count on the process that it was written in
    return runner.having({each.labels.library for each in contexts if each.labels.library})


def refuse_losing_columns(contexts: list[Context]) -> None:
    for context in contexts:
        input, to = context.input, context.options.reading.to
        if input.unread and context.copy_format.converts(input, to) and context.policy.runs("unread-column"):
            raise UsageError(
                f"{input.given}: --to would lose the column '{input.unread[0]}', which may select a part"
                " of each file. Give spans as start and end, in seconds; or, if the files are cut already,"
                " check with --ignore unread-column."
            )


def _is_large(inputs: list[Input]) -> bool:
    """Tells whether a second child will have work, and so should load while the inputs are read."""
    if any(len(each.files) > 1 for each in inputs):
        return True
    files = (Path(each.path).glob("*") if os.path.isdir(each.path) else [Path(each.path)] for each in inputs)
    looked_at = (file for found in files for file in itertools.islice(found, _FILES_LOOKED_AT))
    # One long recording beside the tables is work for one child, however large it is.
    listings = (file for file in looked_at if file.suffix.lower() not in AUDIO_EXTENSIONS and file.is_file())
    return sum(file.stat().st_size for file in listings) > _LARGE_INPUT_BYTES
