"""The second opinion on a batch: a recogniser's text beside each transcript, and what it settles."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.trust import Opinions, Verdicts, verdicts
from corpuslint.model.arrays import Array, Mask, Numbers, flat, integers, is_blank, only, present
from corpuslint.text.agreement import agreement
from corpuslint.text.scripts import rows_by_script

RULE = "mismatched-transcript"
STATED = "pred_text"

_LONGEST_PREDICTION = 1 << 17  # bytes. Comparing takes the product of both lengths


def flagged(batch: Batch) -> Mask:
    return batch.number("mismatch") > batch.threshold(RULE)


def recognisers(batch: Batch) -> Array:
    """What messages call the source of each row's `heard`."""
    return pc.if_else(batch.has("asr_text"), batch.options.reading.asr or "", STATED)


def tongues(batch: Batch) -> Array:
    """A recogniser may know one of an input's languages and not another. The script tells some apart."""
    by_script = rows_by_script(batch.census)
    names = sorted(by_script, key="Latin".__eq__)  # every other script has Latin words mixed in
    first = np.argmax([*map(by_script.__getitem__, names), ~batch.none()], axis=0)
    scripts = pa.array([f"{name} script" for name in (*names, "no")]).take(first)
    return pc.coalesce(pc.binary_join_element_wise(flat(batch["language"]), scripts, " in "), scripts)


def with_opinion(batch: Batch) -> Batch:
    if all(is_blank(batch[name]) for name in ("asr_text", "asr_trial", "pred_text")):
        return batch
    heard = pc.coalesce(batch["asr_text"], batch["pred_text"])
    by_model = pc.coalesce(batch["asr_text"], batch["asr_trial"])
    texts = flat(pc.coalesce(by_model, heard))
    is_fit = batch.has("transcript") & ~batch.oversized & present(texts)
    rows = np.flatnonzero(
        is_fit & (pc.fill_null(pc.binary_length(texts), 0).to_numpy() <= _LONGEST_PREDICTION)
    )
    found = agreement(batch["transcript"].take(rows).to_pylist(), texts.take(rows).to_pylist())
    cer, misheard, comparable = figures = np.full((3, len(batch)), np.nan)
    figures[:, rows] = found
    source = pc.if_else(present(by_model), batch.options.reading.asr or "", STATED)
    hearing = pc.binary_join_element_wise(source, tongues(batch), " on ")
    return batch.changed(
        {
            "heard": heard,
            "cer": np.where(present(heard), cer, np.nan),
            "misheard": misheard,
            "comparable": comparable,
            "hearing": only(comparable > 0, hearing),
        }
    )


def _opinions(batch: Batch) -> Opinions:
    return Opinions(
        batch.number("misheard"),
        batch.number("comparable"),
        flagged(batch),
        batch.has("heard"),
        batch.has("asr_trial"),
    )


def opinions_by_hearing(batch: Batch) -> dict[str, list[Opinions]]:
    """To be merged with those of the input's other batches."""
    if is_blank(batch["hearing"]):
        return {}
    rows, opinions = np.flatnonzero(batch.has("hearing")), _opinions(batch)
    coded = pc.dictionary_encode(flat(batch["hearing"].take(rows)))
    codes = coded.indices.to_numpy()
    parts = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    return {
        name: [Opinions._make(column[part] for column in opinions)]
        for name, part in zip(coded.dictionary.to_pylist(), parts, strict=True)
    }


def _trust(batch: Batch) -> tuple[Numbers, Numbers]:
    """For each row, `own_rate` and `slips`."""
    trust = batch.norms.trust
    places = pc.index_in(batch["hearing"], pa.array(trust, pa.string()))
    figures = np.array([*((each.own_rate, each.slips) for each in trust.values()), (np.nan, np.nan)])
    own_rates, slips = figures[integers(places, len(trust))].T
    return own_rates, slips


def verdicts_on(batch: Batch) -> Verdicts:
    """A threshold above the default also makes it harder for a recogniser to raise a finding alone."""
    leniency = batch.threshold(RULE) / (batch.policy.rules[RULE].threshold or 1)
    return verdicts(_opinions(batch), *_trust(batch), max(leniency, 1))


def decides(batch: Batch) -> Mask:
    """The rows whose verdict the second opinion settles. Where it is in doubt, listening's stands."""
    if is_blank(batch["heard"]):
        return batch.none()
    cleared, confirmed, _ = verdicts_on(batch)
    return cleared | confirmed | (batch.has("heard") & ~flagged(batch) & ~np.isnan(_trust(batch)[0]))
