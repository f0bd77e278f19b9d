"""The stages in order: read, measure, convert, judge, write."""

import contextlib
import itertools
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corpuslint.engine.batch import Context
from corpuslint.engine.rule import Rule
from corpuslint.execute.children import Children
from corpuslint.execute.measuring import Measurer
from corpuslint.execute.runners import runner_for
from corpuslint.formats.base import Source
from corpuslint.formats.inputs import find_sources, name_copies
from corpuslint.model.arrays import mask
from corpuslint.model.schema import FINDINGS, UTTERANCES
from corpuslint.report.views.page import write_page
from corpuslint.settings.options import Options
from corpuslint.stages import measure as gather
from corpuslint.stages.convert import Conversions
from corpuslint.stages.judge import Judge
from corpuslint.stages.outputs.clean import CleanCopy
from corpuslint.stages.outputs.parquet import FINDINGS_FILE, UTTERANCES_FILE, parquet_writer
from corpuslint.stages.outputs.rejected import RejectedWriter
from corpuslint.stages.outputs.summary import Summary, summarize
from corpuslint.stages.outputs.tally import Tally
from corpuslint.stages.setup import Settings
from corpuslint.store.evidence import Evidence
from corpuslint.store.publish import OutputDir
from corpuslint.store.reports import SUMMARY

ALPHABET_COPY = "alphabet.txt"
_LARGE_MANIFEST_BYTES = 1 << 20


def run_check(
    inputs: Sequence[str],
    options: Options,
    rules: Mapping[str, Rule],
    children: Children,
    workers: int,
    client: Any,
) -> None:
    settings = Settings(options, rules)
    sources = find_sources(inputs, options.reading)
    is_local = client is None and not options.running.scheduler and options.reading.depth != "manifest"
    if is_local and workers > 1 and _is_large(sources):
        children.start_one(options.reading.depth)
    named_files = [
        path
        for path in (
            options.trainer.alphabet,
            options.trainer.tokenizer,
            options.trainer.profile,
            options.trainer.lang,
        )
        if isinstance(path, str)
    ]
    with (
        OutputDir(options.running.output).opened() as output,
        runner_for(children, workers, options.running.scheduler, client, options.running.timeout) as runner,
    ):
        evidence = Evidence(output.staged / "evidence")
        gather.read_inputs(evidence, sources, settings)
        pa.default_memory_pool().release_unused()
        name_copies(sources, options.reading.to)
        read = [
            *named_files,
            *(source.path for source in sources),
            *(path for source in sources for path in source.digests),
        ]
        output.protect(read, (source.name for source in sources))
        contexts = settings.contexts(sources)

        cache = (
            None if options.running.no_cache else Path(options.running.cache_dir or output.path / ".cache")
        )
        measurer = Measurer(runner, output.scratch, cache, options.running)
        files = gather.measure(evidence, measurer, options.reading.depth)
        gather.refuse_inexpressible(evidence, contexts)
        if options.fixing.fix:
            Conversions(evidence, contexts, output.path / "audio", output.scratch).run(measurer)
        pa.default_memory_pool().release_unused()
        judge_and_publish(evidence, settings, contexts, output, files, children, workers)


def _is_large(sources: list[Source]) -> bool:
    """Whether a second child will have work, and so should load while the manifests are read."""
    files = [
        os.path.join(each.path, "wav.scp") if os.path.isdir(each.path) else each.path for each in sources
    ]
    return sum(os.path.getsize(file) for file in files if os.path.isfile(file)) > _LARGE_MANIFEST_BYTES


def judge_and_publish(
    evidence: Evidence,
    settings: Settings,
    contexts: list[Context],
    output: OutputDir,
    files: dict[str, int],
    children: Children,
    workers: int,
) -> None:
    judge = Judge(evidence, contexts, output.scratch, workers)
    judge.run()
    summary = _write_outputs(judge, contexts, output, files)
    (output.staged / SUMMARY).write_text(
        json.dumps(summary, indent=2, ensure_ascii=False, default=str), "utf-8", "backslashreplace"
    )
    _save_settings(evidence, settings, contexts[0])
    if not settings.options.outcome.no_html:
        write_page(output.staged, children, settings.options.running.timeout)
    output.publish()


def _write_outputs(
    judge: Judge, contexts: list[Context], output: OutputDir, files: dict[str, int]
) -> Summary:
    tally, written = Tally(len(contexts)), []
    with (
        parquet_writer(output.staged / UTTERANCES_FILE, UTTERANCES) as utterances,
        parquet_writer(output.staged / FINDINGS_FILE, FINDINGS) as findings,
        contextlib.closing(RejectedWriter(output.staged / "rejected.csv")) as rejected,
    ):
        about_labels = judge.label_findings()
        findings.write_table(about_labels)
        tally.add_findings(about_labels, 0, np.empty(0))
        for source, verdicts in itertools.groupby(judge.verdicts(), key=lambda judged: judged.piece.source):
            copy = CleanCopy(contexts[source], output.staged / "clean", output.path / "clean")
            for judged in verdicts:
                for writer, table in ((utterances, judged.utterances), (findings, judged.findings)):
                    if len(table):
                        writer.write_table(table)
                rejected.add(judged.utterances, judged.findings)
                copy.add(judged.batch, mask(judged.utterances["kept"]))
                tally.add(judged)
            written.append(copy.close())
    return summarize(contexts, judge, tally, written, files)


def _save_settings(evidence: Evidence, settings: Settings, context: Context) -> None:
    """With the resolved profiles and a copy of the alphabet, so that a copied report can be judged again."""
    options = settings.options.flat()
    options |= {name: os.path.abspath(options[name]) for name in ("tokenizer", "lang") if options[name]}
    copy = evidence.folder / ALPHABET_COPY
    if context.options.trainer.alphabet and not context.options.trainer.bytes and context.labels.path:
        shutil.copyfile(context.labels.path, copy)
    evidence.settings = {"options": options, "profiles": settings.profiles, "rules": list(settings.rules)}
    evidence.save()
