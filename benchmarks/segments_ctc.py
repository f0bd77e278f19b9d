"""`corpuslint segment` beside ctc-segmentation with wav2vec2-base-960h, on the same English chapters.

    python benchmarks/segments_ctc.py WORK_DIR CORPORA [--minutes N] [--wrong] [--tolerance S]

WORK_DIR and CORPORA are those of segments.py, and the chapters are by readers that were not tuned on. The
baseline is told where each sentence ends, has no limit of length, and is tried with several settings.
Both are judged twice: by listening's word times, and by wav2vec2's. Each runs on one core. Our time is that
of the whole command, and the baseline's leaves out starting Python and loading the model.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import SAMPLES
from joined import PLACES, Clip, Recording, unspaced
from processes import run, virtual_env
from segment_cases import Run, Sources, is_tuned, lasting
from segment_judge import COLUMNS, Cut, cells, list_wrong, verdicts
from segments import arguments, cuts, segment

LOWEST_CONFIDENCE = -1.5  # as in its README. At -0.5 it loses far more words, and is hardly more often right
MARGIN = 0.3  # seconds


def aligned(jobs: Sequence[Sequence[Clip]], work: Path, skips: bool = False) -> list[dict]:
    python = virtual_env(work / "ctc", "ctc-segmentation", "soundfile", "torch", "transformers")
    asked, answers = work / "ctc-jobs.json", work / "ctc-answers.json"
    described = [
        {
            "clips": [str(clip.path) for clip in clips if clip.path],
            "texts": [clip.text for clip in clips if clip.text],
            "skips": skips,
        }
        for clips in jobs
    ]
    asked.write_text(json.dumps(described))
    run(python, Path(__file__).with_name("ctc_aligner.py"), asked, answers, work / "posteriors")
    return json.loads(answers.read_text())


def timed_by_wav2vec2(recordings: Sequence[Recording], sources: Sources) -> list[Recording]:
    """Takes the times of the words from a forced alignment of each clip with its true text."""
    heard = {clip.path for each in recordings for clip in each.clips}
    true = [clip for chapter in sources.chapters for clip in chapter.clips if clip.path in heard]
    answers = aligned([[clip] for clip in true], sources.work)
    times = {clip.path: answer["words"] for clip, answer in zip(true, answers, strict=True)}

    def retimed(clip: Clip) -> Clip:
        return (
            clip._replace(words=np.hstack([clip.words[:, PLACES], times[clip.path]])) if clip.path else clip
        )

    return [each._replace(clips=list(map(retimed, each.clips))) for each in recordings]


def as_cut(recording: Recording, answer: dict, widens: bool) -> Cut:
    """Its own cuts lie close to the letters' spikes. Widened, they reach up to the middle of the pause."""
    texts = pd.Series([clip.text for clip in recording.clips if clip.text])
    (start, end, confidence), sizes = np.array(answer["spans"]).T, texts.map(unspaced).str.len()
    if widens:
        words, counts = np.array(answer["words"]), texts.str.split().str.len()
        start, end = words[counts.cumsum() - counts, 0], words[counts.cumsum() - 1, 1]
        middles = np.concatenate([[0], (end[:-1] + start[1:]) / 2, [recording.seconds]])
        start, end = np.maximum(start - MARGIN, middles[:-1]), np.minimum(end + MARGIN, middles[1:])
    found = pd.DataFrame({"path": recording.name, "start": start, "end": end, "text": texts})
    is_kept = confidence > LOWEST_CONFIDENCE
    return Cut(found[is_kept], np.repeat(np.where(is_kept, is_kept.cumsum() - 1, -1), sizes))


def baselines(recordings: Sequence[Recording], work: Path) -> Iterator[tuple[str, list[Cut], float]]:
    for skips in (False, True):
        answers = aligned([each.clips for each in recordings], work, skips)
        for widens in (False, True):
            found = [as_cut(*pair, widens) for pair in zip(recordings, answers, strict=True)]
            name = f"ctc-segmentation{', free blanks' * skips}{', widened' * widens}"
            yield name, found, sum(answer["seconds"] for answer in answers)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--minutes", type=float, default=19.5)
    given = parser.parse_args()
    sources = Sources(given.work, given.corpora)
    # Short chapters give the most voices for the time.
    firsts = sorted(
        (own[0] for own in sources.by_speaker if not is_tuned(own[0])), key=lambda each: each.seconds
    )
    plain = lasting(firsts, 60 * given.minutes)
    segment(SAMPLES / "book", given.work / "sample", 1)  # compiles
    print(f"| Text | Aligner | CPU | Reference | {COLUMNS} |\n|---|---|--:|---|{'--:|' * 4}")
    for case, recordings in (("plain", plain), ("spoiled", list(map(sources.spoiled, plain)))):
        references = {"listening": recordings, "wav2vec2": timed_by_wav2vec2(recordings, sources)}
        ours, cost = cuts(Run(case, recordings), given.work / "compared" / case, sources, 1)
        minutes = sum(each.seconds for each in recordings) / 60
        for name, found, seconds in [
            ("corpuslint", ours, cost.cpu_seconds),
            *baselines(recordings, given.work),
        ]:
            for reference, timed in references.items():
                pairs = zip(found, timed, strict=True)
                judged = pd.concat(verdicts(cut, each.words, given.tolerance) for cut, each in pairs)
                print(
                    f"| {case}, {minutes:.0f} min | {name} | {seconds:.1f} s | {reference}"
                    f" | {cells(judged, timed)} |"
                )
                if given.wrong:
                    list_wrong(judged)


if __name__ == "__main__":
    main()
