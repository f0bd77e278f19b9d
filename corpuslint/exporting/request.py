"""What an export is asked for, and the shares of --split."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from corpuslint.errors import UsageError, did_you_mean
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.roles import part_name
from corpuslint.outputs.names import CONVERTED_AUDIO
from corpuslint.schema.urls import is_url
from corpuslint.settings.options import TYPES
from corpuslint.settings.values import Positive, Text, checked

_SHARE = re.compile(r"([a-z][a-z0-9_]{0,39})[=:](\d{1,9}\.?\d*|\.\d+)(%|h|hours?|m|min|s|)")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_MOST_PARTS = 20
_EXAMPLE = "such as train=90,dev=5,test=5 or dev=10h,test=10h"
_TYPES = {name: TYPES[name] for name in ("to", "sample_rate", "output_paths", "workers", "no_progress")} | {
    "output": Text,
    "hours": Positive,
    "seed": Annotated[int, Meta(ge=0, le=2**32 - 1)],
}


class Share(NamedTuple):
    amount: float
    is_time: bool  # then it is in seconds, and otherwise in percent

    def of(self, seconds: float) -> float:
        return self.amount if self.is_time else seconds * self.amount / 100

    def __str__(self) -> str:
        """Gives a length in the largest unit that needs no more than one decimal."""
        unit = next((each for each in ("h", "min") if self.amount * 10 % _SECONDS[each[0]] == 0), "s")
        unit *= self.is_time
        return f"{self.amount / _SECONDS.get(unit[:1], 1):.9f}".rstrip("0").rstrip(".") + unit


Shares = dict[str, Share]


class Request(NamedTuple):
    output: str
    to: str | None = None
    split: Shares | None = None
    where: Any = None  # a query, or a mask over all rows
    hours: float | None = None
    seed: int = 0
    sample_rate: int | None = None
    output_paths: Literal["keep", "relative", "absolute"] | None = None
    workers: int | None = None
    no_progress: bool = False

    @property
    def training_seconds(self) -> float | None:
        """Returns the size of the sample. `train=10h` asks for one as --hours does."""
        stated = (self.split or {}).get(TRAIN)
        return 3600 * self.hours if self.hours else stated.amount if stated and stated.is_time else None


def request_of(given: Mapping[str, Any]) -> Request:
    stated = {name: value for name, value in given.items() if value is not None}
    split, where = stated.pop("split", None), stated.pop("where", None)
    if "output" not in stated:
        raise UsageError("Name the folder of the dataset with --output.")
    for name in stated.keys() - _TYPES.keys():
        raise UsageError(f"export has no option '{name}'.{did_you_mean(name, list(Request._fields))}")
    options = checked(stated, _TYPES, "")
    request = Request(**options, split=None if split is None else shares_in(split) or None, where=where)
    if is_url(request.output):
        raise UsageError("--output must be a folder on this machine. Upload the dataset afterwards.")
    return request


def written(shares: Shares) -> str:
    return ",".join(f"{name}={share}" for name, share in shares.items())


def shares_in(value: Any) -> Shares:
    """Reads --split. Training takes what the other parts leave, so it need not be named."""
    pairs = (f"{name}={each}" for name, each in value.items()) if isinstance(value, Mapping) else [str(value)]
    text = re.sub(r"\s*([=:])\s*|\s+(?=%|(h|hours?|min)\b)", r"\1", ",".join(pairs).lower()[:2000])
    shares: Shares = {}
    for item in re.split(r"[,;\s]+", text.strip(",; ")):
        if not (found := _SHARE.fullmatch(item)):
            raise UsageError(f"--split takes names with their shares, {_EXAMPLE}, and not '{item[:80]}'.")
        name, unit = part_name(found[1]), found[3][:1]
        if name not in (found[1], TRAIN) or name == CONVERTED_AUDIO:
            raise UsageError(f"--split: no part can be called '{found[1]}'. Use plain names, {_EXAMPLE}.")
        if name in shares:
            raise UsageError(f"--split names '{name}' twice.")
        shares[name] = Share(float(found[2]) * _SECONDS.get(unit, 1), unit in _SECONDS)
    if len(shares) > _MOST_PARTS:
        raise UsageError(f"--split takes up to {_MOST_PARTS} parts.")
    return {name: share for name, share in _in_percent(shares).items() if share.amount}


def _in_percent(shares: Shares) -> Shares:
    total = sum(share.amount for share in shares.values() if not share.is_time)
    is_complete = TRAIN in shares and not any(share.is_time for share in shares.values())
    if is_complete and abs(total - 1) < 0.011:
        shares, total = {name: Share(100 * share.amount, False) for name, share in shares.items()}, 100
    if (is_complete and total < 99) or total > 101:
        raise UsageError(f"--split: the shares add up to {total:g}, and not to 100.")
    if not (shares[TRAIN].amount if TRAIN in shares else total < 100):
        raise UsageError(f"--split leaves nothing to train on. Give shares {_EXAMPLE}.")
    return shares
