"""Replacing declared sizes, durations and segment ends by the measured ones."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from corpuslint.engine.batch import Batch
from corpuslint.engine.findings import drafted
from corpuslint.engine.lengths import with_lengths
from corpuslint.formats.nemo import whole_seconds
from corpuslint.model.arrays import Numbers, Positions, fill, nullable, with_columns
from corpuslint.rules.kaldi import small_overshoot
from corpuslint.rules.manifest import wrong_declarations


def with_true_declarations(batch: Batch, drafts: list[pa.Table]) -> pa.Table:
    columns: dict[str, pa.Array] = {}
    redeclared = batch.none()

    def correct(column: str, rows: Positions, true: Numbers | float) -> None:
        values = batch.number(column).copy()
        values[rows] = true
        columns[column] = nullable(values, batch[column].type)
        redeclared[rows] = True

    planned = {("wrong-declared-value", column): found for column, found in wrong_declarations(batch).items()}
    planned["invalid-segment", "end"] = small_overshoot(batch)
    seconds = batch.number("measured_samples") / batch.number("sample_rate")
    truths = {
        "declared_size": batch.number("file_size"),
        "declared_rate": batch.number("sample_rate"),
        "declared_duration": seconds,
        "declared_recording_duration": batch.number("recording_duration"),
        "end": batch.number("recording_duration"),
    }
    for (name, column), found in planned.items():
        if not len(found.rows) or not batch.context.policy.runs(name):
            continue
        true = truths[column][found.rows]
        if column == "declared_duration":
            true = np.array([whole_seconds(value) for value in true.tolist()])
            correct("cut", found.rows, np.nan)
        correct(column, found.rows, true)
        what = column.removeprefix("declared_").replace("_", " ")
        message = fill(
            f"Its {what} was corrected from {{old}} to {{new}}.", old=found.found, new=found.expected
        )
        drafts.append(drafted(batch, name, replace(found, message=message), fixed=True))
    return with_lengths(
        with_columns(batch.table, columns | {"redeclared": pa.array(redeclared)}), batch.context
    )
