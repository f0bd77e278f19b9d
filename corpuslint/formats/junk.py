"""Refusing an input that is nothing but faults, before each of its lines has cost a finding."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.reading import Parsed
from corpuslint.schema.arrays import mask, present
from corpuslint.schema.findings import ERROR

_MOST_UNPARSED = 50_000
_FEW_UNPARSED = 100  # a report on so few says more than one message would
_UNPARSED_FOR_EACH_RECORD = 100
_OF_PARSING = ("malformed-row", "invalid-encoding")


class Junk:
    """Counts records as they are read. A reader that takes in a whole file before it yields needs its own."""

    def __init__(self, shown: str) -> None:
        self._shown, self.why = shown, ""
        self.unparsed = self.parsed = 0

    def count(self, unparsed: int, parsed: int, why: str) -> None:
        self.unparsed, self.parsed = self.unparsed + unparsed, self.parsed + parsed
        self.why = self.why or (why if unparsed else "")
        if self.unparsed > max(_MOST_UNPARSED, _UNPARSED_FOR_EACH_RECORD * self.parsed):
            raise UsageError(
                f"{self._shown} has over {_MOST_UNPARSED:,} records that cannot be read and hardly any among"
                f" them that can, which is the limit for an input. {self.why}"
            )


def unless_junk(batches: Iterable[Parsed], shown: str) -> Iterator[Parsed]:
    junk, has_others = Junk(shown), False
    for batch in batches:
        rows, problems = batch
        is_error = mask(pc.equal(problems["severity"], ERROR)) & present(problems["position"])
        is_unparsed = is_error & mask(pc.is_in(problems["rule"], pa.array(_OF_PARSING)))
        # Any line of a LibriSpeech text passes for a clip's name.
        faults = problems.filter(is_unparsed | (is_error & mask(pc.equal(problems["rule"], "missing-audio"))))
        why = "".join("{file}:{line}: {message}".format(**each) for each in faults.slice(0, 1).to_pylist())
        junk.count(len(faults), len(rows) - rows["cells"].null_count, why.replace(":None:", ":", 1))
        has_others |= int(is_unparsed.sum()) < len(rows)
        yield batch
    if junk.unparsed > _FEW_UNPARSED and not (has_others or junk.parsed):
        raise UsageError(f"None of the {junk.unparsed:,} records of {shown} can be read. {junk.why}")
