"""Saying what was learnt of a tongue, and how far its model can be trusted."""

import numpy as np

from corpuslint.formats.reading import Input
from corpuslint.pipeline.listen.tongues import Tongue
from corpuslint.schema.listening import THRESHOLD, Learnt
from corpuslint.schema.wording import count

_PERCENTILES = np.arange(0.5, 100)
_WEAK = 0.8


def record(inputs: list[Input], tongue: Tongue, rows: int, learnt: Learnt) -> None:
    """In each of its inputs, for the summary."""
    if learnt.fitting is None:
        return
    shuffled = np.frombuffer(learnt.shuffled or b"", np.float32).astype(float)
    entry = {
        "language": tongue.language or None,
        "script": tongue.script,
        "sample": {"utterances": learnt.clips, "hours": learnt.seconds / 3600},
        "trusted": bool(learnt.model),
        "shuffled_mismatch": np.percentile(shuffled, _PERCENTILES).round(2).tolist() if learnt.model else [],
    }
    own = [inputs[number] for number in sorted(tongue.inputs)]
    for input in own:
        input.listening.append(entry)
    others = f" and {count(len(own) - 1, 'more input')}" * (len(own) > 1)
    amount = f"{learnt.seconds / 60:.0f} min" if learnt.seconds >= 120 else f"{learnt.seconds:.0f} s"
    start = f"{own[0].given}{others}: listening learnt from {amount} of {tongue.name}"
    if learnt.model:
        caught = float((shuffled > THRESHOLD).mean())
        weak = " More speech would help." * (caught < _WEAK and rows < 2 * learnt.clips)
        own[0].notes.append(
            f"{start}. In a self-test, it flagged {caught:.0%} of clips that were given another row's whole"
            f" text. That does not measure smaller errors, and most of those pass.{weak}"
        )
    else:
        own[0].notes.append(
            f"{start}, but cannot tell true texts from shuffled ones. There is too little speech, the script"
            " says too little of the sounds, or most transcripts are wrong."
        )
