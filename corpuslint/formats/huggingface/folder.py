"""What the rows of any metadata file say about their folder."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from corpuslint.formats.huggingface.layout import SPLIT_FOLDER, file_columns, is_metadata, refused
from corpuslint.formats.reading import Input, Parsed, Problems
from corpuslint.schema.arrays import flat, holds_any, only, with_columns
from corpuslint.schema.findings import TRAINER_ERROR


def described(batches: Iterator[Parsed], input: Input, columns: Sequence[str]) -> Iterator[Parsed]:
    """Gives rows the split of their folder, and reports names that `datasets` refuses."""
    if len(names := file_columns(columns)) > 1:
        input.notes.append(
            f"{input.given}: only one of {', '.join(names)} was checked. --audio-column chooses."
        )
    if not is_metadata(input.path):
        yield from batches
        return
    count, first = 0, dict[str, Any]()
    own_split = input.folder and SPLIT_FOLDER.match(input.path.removeprefix(input.folder + "/"))
    for parsed in batches:
        if len(rows := parsed.rows):
            written = flat(rows["id"])
            if (outside := refused(written)).any():
                count += int(outside.sum())
                first = first or rows.select(["line", "id"]).slice(int(np.argmax(outside)), 1).to_pylist()[0]
            if own_split or holds_any(pc.fill_null(written, ""), "/"):
                by_folder = (
                    own_split["split"]
                    if own_split
                    else pc.struct_field(
                        pc.extract_regex(only(~outside, written), "^" + SPLIT_FOLDER.pattern), "split"
                    )
                )
                parsed = parsed._replace(
                    rows=with_columns(rows, {"split": pc.coalesce(rows["split"], by_folder)})
                )
        yield parsed
    if count:
        problems = Problems(input.given)
        message = (
            f"datasets refuses a file name that is absolute or leaves the folder, such as {first['id'][:200]}"
            f" ({count:,} in all). Train on the clean copy, which has the audio inside."
        )
        problems.add(
            "manifest-dialect", message, severity=TRAINER_ERROR, line=first["line"], found=first["id"]
        )
        yield Parsed(problems=problems.take())
