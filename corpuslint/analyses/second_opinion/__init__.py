"""What a recogniser makes of a row: the model of `--asr`, or whichever wrote a manifest's `pred_text`."""

from typing import Annotated, NamedTuple

from corpuslint.schema.columns import Public
from corpuslint.schema.plugins import Analysis


class Scores(NamedTuple):
    """This is how the words of a transcript fare under the model of `--asr`."""

    asr_mismatch: Annotated[
        float | None,
        Public(
            "How strongly the model of `--asr` objects to the worst stretch, on the scale of `word_mismatch`."
        ),
    ] = None
    asr_first_word: Annotated[int | None, "Where that stretch starts, counted from 0."] = None
    asr_end_word: Annotated[int | None, "The word after it. It is the first too, if speech has no text."] = (
        None
    )
    asr_instead: Annotated[str | None, "What the model heard there."] = None
    asr_word_scores: Annotated[bytes | None, "Each word's score, as 16-bit floats. NaN is not judged."] = None
    asr_supports: Annotated[bool | None, "It finds every word likely, and hears no others."] = None


class Stored(Scores):
    asr_text: Annotated[str, "What the model of `--asr` heard, in a row that it was asked about."]
    asr_trial: Annotated[str, "The same, in a row that only serves to test the model."]
    asr_scored: Annotated[str, "The transcript that it scored."]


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
    stated_asr_supports: Annotated[bool, "As `asr_supports`, for `pred_text` in a flagged row."]
    repeats_transcript: Annotated[bool, "`pred_text` has the words of the transcript, as read or as fixed."]


_CODE = ("analyses/alignment/phones.py", "text/markers.py")  # they split a text into words
ANALYSIS = Analysis(Stored, Derived, position=20, code=_CODE, file_name="recognised")
