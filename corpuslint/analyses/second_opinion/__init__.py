"""What a recogniser makes of a row: the model of `--asr`, or whichever wrote a manifest's `pred_text`."""

from typing import Annotated, NamedTuple

from corpuslint.schema.columns import Public
from corpuslint.schema.plugins import Analysis


class Stored(NamedTuple):
    asr_text: Annotated[str, "What the model of `--asr` heard, in a row that it was asked about."]
    asr_trial: Annotated[str, "The same, in a row that only serves to test the model."]


class Derived(NamedTuple):
    """These follow from what was heard and from the transcript as it was fixed."""

    heard: Annotated[str, Public("What the model of `--asr` heard, or else the manifest's `pred_text`.")]
    cer: Annotated[
        float, Public("The character error rate of `heard`, with case, punctuation and Unicode form aside.")
    ]
    char_errors: Annotated[int, "The model's errors that no other way of writing the same speech explains."]
    reference_chars: Annotated[int, "The characters of the transcript that they were counted in."]
    asr_group: Annotated[str, "The model, language and script. One test of trust covers such rows."]
    stated_cer: Annotated[float, "As `cer`, for `pred_text` even where the model has heard the row too."]
    stated_char_errors: Annotated[int, "As `char_errors`, for `pred_text`."]
    stated_reference_chars: Annotated[int, "As `reference_chars`, for `pred_text`."]
    stated_asr_group: Annotated[str, "As `asr_group`, for `pred_text`."]
    repeats_transcript: Annotated[bool, "`pred_text` has the words of the transcript, as read or as fixed."]


ANALYSIS = Analysis(Stored, Derived, position=20, file_name="recognised")
