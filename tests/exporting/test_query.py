"""A query chooses what pandas would, and runs no code."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from corpuslint import UsageError
from corpuslint.exporting.query import Query

FRAME = pd.DataFrame(
    {
        "duration": [1.0, 2.5, np.nan, 10.0],
        "loss": [9, 10, 0.5, np.nan],
        "speaker": ["ann", "bob and eve", None, "007"],
        "kept": [True, False, True, False],
        "up votes": [0, 1, 2, 3],
    }
)
COLUMNS = {
    "duration": pa.array(FRAME["duration"], from_pandas=True),
    "loss": pa.array(["９", " 10", "0,5", "n/a"]),  # as a table has it
    "speaker": pa.array(["ann", "bob and eve", None, "007"]),
    "ctc": pa.array(["inf", "NaN", "1", "Infinity"]),
    "kept": pa.array(FRAME["kept"]),
    "up_votes": pa.array(["0", "1", "2", "3"]),
    "rules": pa.array([["a"], [], ["b", "a"], ["ab"]]),
}


def chosen(text):
    return np.flatnonzero(Query(text).matches(COLUMNS, 4)).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "loss < 10", "1 < duration <= 10", "loss != 9", "not loss > 5", "duration > 2 & loss > 2 | ~kept",
        "speaker == 'bob and eve'", "speaker != 'ann'", "speaker in ['ann', '007']", "loss not in (9, 10)",
        "kept", "kept == False", "loss / duration > 5", "`up votes` % 2 == 0", "loss > `up votes`",
        "abs(-loss + 1) < 1", "duration > -1", "speaker.isna()", "duration.notna() and speaker.isin(['ann'])",
        "speaker.str.len() == 3", "speaker == ['ann']", "speaker >= 'b'",
    ],
)  # fmt: skip
def test_it_agrees_with_pandas(text):
    assert chosen(text) == FRAME.query(text, engine="python").index.tolist()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("'a' in rules", [0, 2]),
        ("len(rules) == 0", [1]),
        ("'nn' in speaker or speaker.str.contains('^0+7$')", [0, 3]),
        ("Speaker = 'ann' OR Duration IS NULL", [0, 2]),
        ("speaker is not None AND loss <> 9", [1, 3]),
        ('\n speaker.startswith("b") ', [1]),
        ("speaker == 7", [3]),
        ("ctc > 100", [0, 3]),
        ("ctc.notna() and ctc is not None", [0, 2, 3]),
        (f"loss in {list(range(10, 5000))}", [1]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_other_spellings(text, rows):
    assert chosen(text) == rows


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("__import__('os').system('touch ran')", "runs no code"),
        ("open('ran', 'w')", "runs no code"),
        ("speaker.to_csv('ran')", "runs no code"),
        ("speaker.__class__ == 1", "runs no code"),
        ("[each for each in rules]", "runs no code"),
        ("9 ** 9 ** 9 > loss", "runs no code"),
        ("(lambda: 1)()", "runs no code"),
        ("loss < @limit", "not a condition"),
        ("kept; 1", "not a condition"),
        ("", "not a condition"),
        ("speaker == '" + "\\'" * 400_000, "not a condition"),
        ("(" * 5000 + "kept" + ")" * 5000, "not a condition"),
        ("not " * 100 + "kept", "nested over 50 deep"),
        ("duration", "true or false"),
        ("speaker", "true or false"),
        ("rules == 'a'", "lists cannot be compared"),
        ("rules != []", "lists cannot be compared"),
        ("loss < [1]", "only follow `in`"),
        ("speaker.contains('(')", "regular expression"),
        ("1" * 2_000_000, "up to 1,048,576 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_no_query_is_refused(text, said, tmp_path):
    with pytest.raises(UsageError, match=said):
        chosen(text)
    assert list(tmp_path.iterdir()) == []
