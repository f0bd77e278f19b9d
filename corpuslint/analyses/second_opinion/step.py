"""The model of `--asr` hears the rows that it is asked about, and some that test it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.analyses.alignment import LONGEST_CHARACTERS
from corpuslint.analyses.alignment.step import Listening
from corpuslint.analyses.second_opinion.opinions import (
    RULE,
    WORDS_RULE,
    Opinions,
    Trust,
    doubted,
    language_groups,
    opinions_by_group,
    trust_from,
    trust_in,
    with_opinion,
)
from corpuslint.analyses.second_opinion.transcriber import Model, Transcriber, keys_of_clips
from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.fixes.text import with_repaired_text
from corpuslint.engine.step import Step
from corpuslint.engine.workspace import Workspace
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.runner import progress_bar
from corpuslint.outputs.evidence import Extent
from corpuslint.schema.arrays import Mask, by_name, mask, only
from corpuslint.schema.wording import count
from corpuslint.settings.options import Options

_MOST_DOUBTS = 10  # for one input
_TRIALS = 20  # for each input, language and script


class _Choice(NamedTuple):
    """These are the rows of one batch that the model transcribes."""

    asked: Mask
    tried: Mask


class _Candidate(NamedTuple):
    """The lowest candidates are tried. Their order follows from the samples, so a rerun finds them cached."""

    is_flagged: bool
    sample_key: int
    batch: int
    position: int


class SecondOpinion(Step):
    @classmethod
    def is_wanted(cls, options: Options) -> bool:
        return bool(options.reading.asr)

    def __init__(self, options: Options, measurer: Measurer) -> None:
        super().__init__(options, measurer)
        model = Model(str(options.reading.asr), measurer.runner.threads)
        self._transcriber = Transcriber(model, measurer.cache_folder)

    @classmethod
    def wants(cls, batch: Batch) -> Mask:
        return super().wants(batch) & ~batch.has("translated_into")

    def run(self, workspace: Workspace) -> None:
        choices, running = self._choose(workspace), self.options.running
        total = sum(int((asked | tried).sum()) for asked, tried in choices.values())
        if not total:
            return
        converter = self.quiet_measurer(workspace)
        with progress_bar(total, "hearing", "rows", hidden=running.no_progress, delay=1) as bar:
            for extent, (asked, tried) in choices.items():
                if (rows := asked | tried).any():
                    batch = with_repaired_text(workspace.as_measured(extent))[0]
                    is_short = mask(pc.less_equal(pc.utf8_length(batch["transcript"]), LONGEST_CHARACTERS))
                    texts = only(asked & is_short, batch["transcript"])
                    answers = self._transcriber.answers(
                        workspace.evidence.table(extent).filter(rows),
                        texts.filter(rows),
                        converter,
                        workspace.scratch,
                        bar.update,
                    ).take(pa.array(np.cumsum(rows) - 1, mask=~rows))
                    columns = {
                        "asr_text": only(asked, answers["text"]),
                        "asr_trial": only(tried, answers["text"]),
                    }
                    self.store(workspace, extent, by_name(answers) | columns | {"asr_scored": texts})
        self._transcriber.close()

    def _choose(self, workspace: Workspace) -> dict[Extent, _Choice]:
        choices: dict[Extent, _Choice] = {}
        candidates: defaultdict[tuple[int, str], list[_Candidate]] = defaultdict(list)
        in_need: set[tuple[int, str]] = set()
        extents = workspace.evidence.extents
        for extent, batch, audible in self.batches(workspace):
            if batch.options.reading.asr_rows == "all":
                choices[extent] = _Choice(audible, batch.none())
                continue
            asked, language = audible & doubted(Listening.derive(batch)), language_groups(batch)
            choices[extent] = _Choice(asked, batch.none())
            in_need |= {(extent.input, name) for name in pc.unique(language.filter(asked)).to_pylist()}
            is_fair = audible & batch.has("audio_hash") & batch.census.matches_any(str.isalpha)
            sample_keys = keys_of_clips(batch.table)
            for name in pc.unique(language).to_pylist():
                rows = np.flatnonzero(is_fair & mask(pc.equal(language, name)))
                least = rows[np.lexsort((sample_keys[rows], asked[rows]))[:_TRIALS]].tolist()
                new = [
                    _Candidate(bool(asked[row]), int(sample_keys[row]), extent.number, row) for row in least
                ]
                candidates[extent.input, name] = sorted(candidates[extent.input, name] + new)[:_TRIALS]
        for group in in_need:
            # Flagged rows stand in only where there are no others.
            for each in [one for one in candidates[group] if not one.is_flagged] or candidates[group]:
                choices[extents[each.batch]].tried[each.position] = True
        return choices

    @classmethod
    def derive(cls, batch: Batch) -> Batch:
        return with_opinion(batch)

    @classmethod
    def tally(cls, batch: Batch) -> dict[str, Opinions]:
        return opinions_by_group(batch)

    @classmethod
    def norm(cls, tallies: list[dict[str, Opinions]]) -> dict[str, Trust]:
        groups = sorted({name for each in tallies for name in each})
        return {name: trust_from([each[name] for each in tallies if name in each]) for name in groups}

    @classmethod
    def notes(cls, context: Context) -> Iterator[str]:
        return _notes(context)


def _notes(context: Context) -> Iterator[str]:
    given, reading, trust = context.input.given, context.options.reading, trust_in(context)
    if not any(map(context.policy.runs, (RULE, WORDS_RULE))):
        return
    unearned = [(name, each) for name, each in trust.items() if each.asked and not each.is_earned]
    for name, each in sorted(unearned, key=lambda pair: -pair[1].asked)[:_MOST_DOUBTS]:
        yield (
            f"{given}: the second opinion of {name} was not used for {count(each.asked, 'row')}. Its median"
            f" error rate is {each.median_rate:.0%} on {count(each.tested, 'row')}, so it does not know the"
            " language, or most transcripts are wrong."
        )
    cleared = sum(each.cleared for each in trust.values())
    confirmed = sum(each.confirmed for each in trust.values())
    if cleared or confirmed:
        rows = count(cleared, "flagged row")
        yield f"{given}: the second opinion cleared {rows}, and confirmed {confirmed:,}."
    if copied := sum(each.asked for each in trust.values() if each.is_copy):
        yield (
            f"{given}: pred_text is taken for a copy of the transcript in {count(copied, 'row')}, as nearly"
            " all have the same words. It vouches for none of them."
        )
    if repeated := sum(each.repeated for each in trust.values() if not each.is_copy):
        yield (
            f"{given}: pred_text only repeats the transcript of {count(repeated, 'flagged row')}, as a copy"
            " would, so it clears none of them. --asr gives an opinion of its own."
        )
    is_unused = not any(name.startswith(f"{reading.asr} on ") for name in trust)
    if reading.asr and reading.asr_rows == "flagged" and is_unused and context.input.rows:
        yield f"{given}: {reading.asr} had no flagged row to judge. With --asr-rows all it hears every row."
