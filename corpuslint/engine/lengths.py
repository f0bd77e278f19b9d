"""The columns that follow from measurements and settings: durations, frames and labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.prefixes import without_prefixes
from corpuslint.engine.review import with_edits
from corpuslint.schema.arrays import Mask, Numbers, only
from corpuslint.schema.keys import keys, keys_of, mix
from corpuslint.schema.locations import MIX
from corpuslint.settings.profile import Audio
from corpuslint.text.census import Census


def resampled_by_trainer(audio: Audio, rate: Numbers) -> Mask:
    down, up = (audio.resample in ("always", way) for way in ("down", "up"))
    return ((rate > audio.sample_rate) & down) | ((rate < audio.sample_rate) & up)


def as_measured(evidence: pa.Table, context: Context) -> Batch:
    """Returns a batch of evidence with its lengths, and with what to remember if a fix converts it."""
    batch = without_prefixes(with_edits(Batch(evidence, context)))
    origin = keys(pc.coalesce(batch["audio"], batch["command"]))
    inside = keys_of(len(batch), [batch["byte_offset"], batch["address"]])
    is_mix = batch.equals("storage", MIX)
    before_fixes = {
        "measured_samples": batch["samples"],
        "redeclared": False,
        "source_hash": batch["audio_hash"],
        "source_key": mix(origin, inside) * (origin != 0),
        "source_file": mix(origin, inside * ~is_mix),
        "source_effects": pc.coalesce(only(is_mix, batch["address"]), batch["effects"]),
    }
    return with_lengths(batch.changed(before_fixes))


def with_lengths(batch: Batch) -> Batch:
    """Adds the lengths that the trainer gets. They fall back on features, then on declared times."""
    context, speed = batch.context, batch.speeds()
    audio, geometry = context.profile.audio, context.profile.geometry
    rate, samples = batch.number("sample_rate"), batch.number("measured_samples")
    if context.stops_at_declared_duration:
        cut = np.floor(batch.number("cut") * rate)
        samples = np.where(batch.has("cut"), np.minimum(samples, cut), samples)

    span = np.fmin(batch.number("end"), batch.number("declared_recording_duration")) - batch.number("start")
    whole = np.where(batch.has("start"), np.nan, batch.number("declared_recording_duration"))
    declared = np.where(span > 0, span, np.fmin(batch.number("declared_duration"), whole))
    measured = ~np.isnan(samples) & batch.intact
    by_features = ~measured & batch.intact & batch.has("feature_rows")
    by_declared = ~measured & batch.intact & ~by_features & (declared > 0)
    hop_seconds = geometry.hop_samples(audio.sample_rate) / audio.sample_rate
    seconds = np.select(
        [measured, by_features, by_declared],
        [samples / rate, batch.number("feature_rows") * hop_seconds, declared],
        np.nan,
    )

    rounding = np.floor if audio.resample_rounding == "floor" else np.ceil
    at_trainer_rate = np.where(
        by_declared, np.rint(declared * audio.sample_rate), rounding(samples * (audio.sample_rate / rate))
    )
    resampled = resampled_by_trainer(audio, rate) | (batch.number("foregone_rate") == audio.sample_rate)
    as_loaded = np.where(resampled | by_declared, at_trainer_rate, samples)

    def frames(count: Numbers) -> Numbers:
        from_audio = geometry.frames(np.floor(count / speed + 0.5), audio.sample_rate)
        from_features = geometry.subsampled(np.floor(batch.number("feature_rows") / speed + 0.5))
        return np.where(by_features, from_features, from_audio)

    loaded_frames = frames(as_loaded) if context.profile.labels.ctc else np.full(len(batch), np.nan)
    origin = pa.array(np.argmax([measured, by_features, by_declared], axis=0), mask=np.isnan(seconds))
    return batch.changed(
        {
            "samples": samples,
            "duration": samples / rate,
            "recording_duration": batch.number("recording_samples") / rate,
            "length_seconds": seconds,
            "length_from": pa.array(["audio", "features", "declared"]).take(origin),
            "length_samples": np.floor(as_loaded / speed + 0.5),
            "length_frames": loaded_frames,
            "resampled_frames": np.where(rate != audio.sample_rate, frames(at_trainer_rate), loaded_frames),
            "frames": np.where(by_declared, np.nan, loaded_frames),
        }
    )


def with_labels(batch: Batch) -> Batch:
    census, has_text = batch.census, batch.has("transcript") & ~batch.skipped
    if batch.context.splits_words and ("\t" in census.counts or len(census.double_spaces())):
        census = Census(pc.replace_substring_regex(census.texts, "[ \t]+", " "))
    counts = batch.labels.count(census)
    labels = np.where(has_text, counts.labels if counts else np.nan, np.nan)
    needed: Numbers = np.add(labels, counts.repeats if counts and batch.profile.labels.ctc else np.nan)
    columns = {
        "characters": np.diff(batch.census.offsets),
        "labels": labels,
        "frames_needed": needed,
        "unknown_label": counts.unknown if counts else None,
    }
    return batch.changed(columns)
