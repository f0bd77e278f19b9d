"""Which audio must be converted, into what, and what the rows look like afterwards."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.findings import drafted, run_rule
from corpuslint.engine.rule import Hits
from corpuslint.model.arrays import Mask, Numbers, conform, fill, mask, numbers, present, with_columns
from corpuslint.model.schema import ERROR
from corpuslint.rules.audio import needs_own_clip
from corpuslint.store.evidence import CONVERTED

_RULES = ("unfinished-header", "wrong-audio-format", "wrong-sample-rate", "wrong-channel-count")
# The source's identity stays, since leaks and duplicates are judged by it.
_TAKEN_OVER = [
    name for name in CONVERTED.names if not name.startswith("source_") and name not in ("speed", "samples")
]


class Plan(NamedTuple):
    rows: Mask
    clips: Mask  # rows that become a file of their own; the others' whole recording is converted
    rates: Numbers
    causes: list[tuple[str, Hits]]


def plan_conversions(batch: Batch) -> Plan:
    policy, audio = batch.context.policy, batch.profile.audio
    causes = [
        (name, found)
        for name in _RULES
        for found in run_rule(batch, name)
        if policy.severity(name, found.severity) == ERROR
    ]
    rate, wrong_rate = batch.number("sample_rate"), batch.failed("wrong-sample-rate")
    lowers = (rate > audio.sample_rate) & policy.runs("wrong-sample-rate")
    rates = np.where((wrong_rate | lowers) & (not audio.compare_with_corpus), audio.sample_rate, rate)
    possible = batch.has("peak") & (batch.number("non_finite") == 0) & batch.has("cells")
    possible &= ~mask(batch["constant"]) | (not policy.drops("silent-audio"))  # resampling would disguise it
    possible &= (rates <= rate) | batch.options.fixing.unsafe_fixes
    possible &= ~(wrong_rate & (rates == rate))
    run_rule(batch, "invalid-segment")
    own_clip = needs_own_clip(batch)
    clips = own_clip & possible & ~batch.failed("invalid-segment")
    rows = clips | (batch.failed(*_RULES) & possible & ~own_clip)
    return Plan(rows, clips, rates, causes)


def _foreseen(batch: Batch, plan: Plan) -> pa.Table:
    scale = plan.rates / batch.number("sample_rate")
    columns: dict[str, Any] = {name: batch[name] for name in CONVERTED.names}
    columns |= {
        "audio": "converted.wav",
        "container": "wav",
        "codec": "pcm_s16",
        "channels": 1,
        "quirks": 0,
        "sample_rate": plan.rates,
    }
    columns |= {
        name: np.rint(batch.number(source) * scale)
        for name, source in (("samples", "measured_samples"), ("recording_samples", "recording_samples"))
    }
    return conform(CONVERTED, len(batch), columns)


def with_converted_audio(
    batch: Batch, converted: pa.Table | None, foresee: bool, drafts: list[pa.Table]
) -> pa.Table:
    if converted is None and not foresee:
        return batch.table
    plan = plan_conversions(batch)
    converted = _foreseen(batch, plan) if converted is None else converted
    done = plan.rows & (numbers(converted["sample_rate"]) == plan.rates) & ~present(converted["fault"])
    if not done.any():
        return batch.table

    def changed(name: str, new: Any, where: Mask = done) -> Any:
        return pc.if_else(where, pa.scalar(None, batch[name].type) if new is None else new, batch[name])

    columns = {name: changed(name, converted[name]) for name in _TAKEN_OVER}
    columns |= {name: changed(name, None) for name in ("command", "opener", "effects")}
    columns |= {
        name: changed(name, None, done & plan.clips)
        for name in ("start", "end", "length", "channel", "declared_duration", "declared_recording_duration")
    }
    columns |= {
        "measured_samples": changed("measured_samples", converted["samples"]),
        "original_audio": changed("original_audio", pc.coalesce(batch["audio"], batch["command"])),
        "declared_size": changed("declared_size", converted["file_size"], done & batch.has("declared_size")),
        "declared_rate": changed(
            "declared_rate", converted["sample_rate"].cast(pa.int64()), done & batch.has("declared_rate")
        ),
        "redeclared": pc.or_(batch["redeclared"], pa.array(done & batch.has("declared_rate"))),
    }
    # Features of the old audio are left out of the clean dir, so they no longer count against a row.
    stale = [name for name in batch.table.column_names if name.startswith(("feature_", "cmvn_"))]
    columns |= {name: changed(name, None) for name in stale}

    only_cut = np.flatnonzero(plan.clips & ~batch.failed(*_RULES))
    for name, found in [*plan.causes, ("wrong-audio-format", Hits(only_cut, "", table="segments"))]:
        rows = found.rows[done[found.rows]]
        if len(rows):
            old, new = batch.table.take(rows), converted["audio"].take(rows)
            message = fill(
                "{action} {container}/{codec}, {rate} Hz, {channels} ch;"
                " it is now 16-bit mono WAV at {new_rate} Hz.",
                action=pc.if_else(plan.clips[rows], "Cut from", "It was"),
                container=old["container"],
                codec=old["codec"],
                rate=old["sample_rate"],
                channels=old["channels"],
                new_rate=plan.rates[rows],
            )
            drafts.append(
                drafted(
                    batch,
                    name,
                    replace(found, rows=rows, message=message, found=old["audio"], expected=new),
                    fixed=True,
                )
            )
    return with_columns(batch.table, columns)
