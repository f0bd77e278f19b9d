"""Reading a large text file in batches, and tidying many paths at once."""

import os

import pyarrow as pa
import pytest
from builders import put
from hypothesis import given
from hypothesis import strategies as st

from corpuslint.errors import UsageError
from corpuslint.formats.paths import resolved
from corpuslint.formats.textfile import MAX_RECORD_BYTES, TextFile
from corpuslint.schema.rows import batch_rows


def test_a_large_manifest_comes_in_full_batches_with_true_line_numbers():
    lines = [f"{number:0120}" for number in range(1, 110_001)]
    blocks = list(TextFile(str(put("m.csv", "\n".join(lines))), "m.csv").blocks())
    assert [line for block in blocks for line in block.texts.to_pylist()] == lines
    assert all(block.first == int(block.texts[0].as_py()) for block in blocks)
    assert {len(block.texts) for block in blocks[:2]} == {batch_rows()}

    lines[70_000] = "x" * (MAX_RECORD_BYTES + 1)
    with pytest.raises(UsageError, match=r"m\.csv:70001: this line is over"):
        list(TextFile(str(put("m.csv", "\n".join(lines))), "m.csv").blocks())


@given(
    st.lists(st.lists(st.sampled_from(["a", ".", "", ".b", "c."]), max_size=3).map("/".join), min_size=1),
    st.sampled_from(["/corpus", "/.hidden"]),
)
def test_every_relative_path_is_tidied(folders, root):
    paths = [f"{folder}/x.wav".lstrip("/") for folder in folders]
    found = resolved(pa.array([*paths, None]), root)[0].to_pylist()
    assert found == [*(os.path.normpath(f"{root}/{path}") for path in paths), None]
