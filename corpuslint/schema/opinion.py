"""What a recogniser makes of a row: the model of `--asr`, or whichever wrote a manifest's `pred_text`."""

from typing import Annotated, NamedTuple

from corpuslint.schema.columns import Public


class Recognised(NamedTuple):
    """Part of the evidence."""

    asr_text: Annotated[str, "What the model of `--asr` heard, in a row that it was asked about."]
    asr_trial: Annotated[str, "The same, in a row that only serves to test the model."]


class Compared(NamedTuple):
    """They follow from that and from the transcript as it was fixed."""

    heard: Annotated[str, Public("What the model of `--asr` heard, or else the manifest's `pred_text`.")]
    cer: Annotated[
        float, Public("The character error rate of `heard`, with case, punctuation and Unicode form aside.")
    ]
    misheard: Annotated[int, "The model's errors that no other way of writing the same speech explains."]
    comparable: Annotated[int, "The characters of the transcript that they were counted in."]
    hearing: Annotated[str, "The model, language and script. One test of trust covers such rows."]
    stated_cer: Annotated[float, "As `cer`, for `pred_text` even where the model has heard the row too."]
    stated_misheard: Annotated[int, "As `misheard`, for `pred_text`."]
    stated_comparable: Annotated[int, "As `comparable`, for `pred_text`."]
    stated_hearing: Annotated[str, "As `hearing`, for `pred_text`."]
    repeats_transcript: Annotated[bool, "`pred_text` has the words of the transcript, as read or as fixed."]
