"""The sections of the data card that describe the kept rows. Each yields blocks of Markdown."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from corpuslint.formats.reading import HELD_OUT, TRAIN
from corpuslint.formats.traits import TRAITS
from corpuslint.report.makeup import Makeup, Vocabulary
from corpuslint.report.views import words
from corpuslint.report.views.markdown import code, table
from corpuslint.report.views.words import share
from corpuslint.schema.wording import count

NOT_MEASURED, _UNKNOWN, _NONE = "not measured", "unknown", "–"
_MOST_VALUES, _COMMON = 12, 10
_EDGES_IN_SECONDS = (1, 2, 5, 10, 15, 20, 30, 60)
_BAR = 20


class _Line(NamedTuple):
    """A line is an input, a split, or all of them."""

    name: str
    role: str | None
    rows: Callable[[], pd.DataFrame]
    dropped: int
    vocabulary: Vocabulary


def _audio(rows: pd.DataFrame) -> str:
    known = rows["seconds"].count()
    if not known:
        return NOT_MEASURED if len(rows) else _NONE
    return ("at least " if known < len(rows) else "") + words.duration(rows["seconds"].sum() / 3600)


def _speakers(rows: pd.DataFrame) -> str:
    named = rows["speaker"][rows["speaker"] != 0]
    if named.empty:
        return _UNKNOWN if len(rows) else _NONE
    return ("at least " if len(named) < len(rows) else "") + f"{named.nunique():,}"


def _by_value(
    title: str, rows: pd.DataFrame, values: pd.Series, show: Callable[..., str], absent: str
) -> str:
    """Tabulates the most common values, then all others together, then the rows that have none."""
    counts = values.value_counts()
    ranked = sorted(
        counts[counts > 0].nlargest(_MOST_VALUES).items(), key=lambda each: (-each[1], str(each[0]))
    )
    common = [value for value, _ in ranked]
    groups = [(show(value), values == value) for value in common]
    groups.append((count((counts > 0).sum() - len(common), "other"), values.notna() & ~values.isin(common)))
    groups.append((absent, values.isna()))
    amounts = rows[["seconds", "speaker"]]
    return table(
        [title, "Rows", "Share", "Audio", "Speakers"],
        (
            [name, f"{len(own):,}", share(len(own), len(rows)), _audio(own), _speakers(own)]
            for name, where in groups
            if len(own := amounts[where])
        ),
    )


def _in_decades(ages: pd.Series) -> pd.Series:
    """Groups ages by decade. Years would make a long table, and could point at one person."""
    stated = ages.cat.categories.to_series()
    years = pd.to_numeric(stated, errors="coerce")
    if years.max() < 13:  # the numbers of age groups, or the ages of children
        return ages
    decades = years[years.between(0, 120)].map(lambda age: f"{age // 10 * 10:.0f}–{age // 10 * 10 + 9:.0f}")
    return ages.map(stated.to_dict() | decades.to_dict())


class Figures:
    def __init__(self, makeup: Makeup, labels: list[tuple[str, str | None]], heading: str = "Input") -> None:
        """`labels` has the name and the role of each part."""
        self._rows, self._knows_traits, self._heading = makeup.rows, makeup.knows_traits, heading
        self._vocabulary = Vocabulary()
        self._lines = []
        for number, (part, label) in enumerate(zip(makeup.parts, labels, strict=True)):
            self._vocabulary.merge(part.vocabulary)
            self._lines.append(_Line(*label, self._rows_of(number), part.dropped, part.vocabulary))
        if len(self._lines) > 1:
            dropped = sum(part.dropped for part in makeup.parts)
            self._lines.append(_Line("**All**", None, lambda: self._rows, dropped, self._vocabulary))

    def _rows_of(self, part: int) -> Callable[[], pd.DataFrame]:
        return lambda: self._rows.loc[self._rows["part"] == part, ["speaker", "seconds", "characters"]]

    def _for_each(self, header: Sequence[str], cells: Callable[[pd.DataFrame], list[str] | None]) -> str:
        """Makes a table of the lines that have such figures."""
        lines = ((line.name, cells(line.rows())) for line in self._lines)
        return table([self._heading, *header], ([name, *own] for name, own in lines if own))

    def headline(self) -> str:
        audio, speakers = _audio(self._rows), _speakers(self._rows)
        facts = [audio] if audio != NOT_MEASURED else []
        if speakers != _UNKNOWN:
            facts.append(f"{speakers} speaker" if speakers.split()[-1] == "1" else f"{speakers} speakers")
        return count(len(self._rows), "row") + (f" ({', '.join(facts)})" if facts else "")

    def size(self) -> Iterator[str]:
        def cells(line: _Line, rows: pd.DataFrame) -> list[str]:
            amounts = [f"{len(rows):,}", _audio(rows), _speakers(rows), f"{line.dropped:,}"]
            return [line.name, line.role or _NONE, *amounts]

        yield table(
            [self._heading, "Role", "Rows", "Audio", "Speakers", "Dropped rows"],
            (cells(line, line.rows()) for line in self._lines),
            text_columns=(0, 1),
        )

    def sections(self) -> dict[str, Iterator[str]]:
        return {
            "Speakers": self.speakers(),
            "Demographics": self.demographics(),
            "Durations": self.durations(),
            "Audio": self.audio(),
            "Vocabulary": self.vocabulary(),
        }

    def speakers(self) -> Iterator[str]:
        named = self._rows.loc[self._rows["speaker"] != 0, ["speaker", "seconds"]]
        if named.empty:
            yield "Unknown: the inputs name no speakers."
            return
        by_time = named["seconds"].notna().all()

        def cells(rows: pd.DataFrame) -> list[str] | None:
            seconds = rows[rows["speaker"] != 0].groupby("speaker", sort=False)["seconds"]
            amounts = np.sort((seconds.sum() if by_time else seconds.size()).to_numpy())[::-1]
            if not len(amounts):
                return None
            half = np.searchsorted(amounts.cumsum(), amounts.sum() / 2 - 1e-9) + 1
            spread = (amounts[-1], np.median(amounts), amounts[0])
            shown = [words.duration(each / 3600) if by_time else count(round(each), "row") for each in spread]
            return [f"{len(amounts):,}", *shown, share(amounts[0], amounts.sum()), f"{half:,}"]

        yield f"How much each speaker says, in {'time' if by_time else 'rows, since not all were measured'}."
        header = ["Speakers", "Least", "Median", "Most", "Largest share", "Fewest who say half"]
        yield self._for_each(header, cells)
        if unnamed := len(self._rows) - len(named):
            yield f"This leaves out the {count(unnamed, 'row')} without a speaker."
        if len(named) > 1 and named["speaker"].is_unique:
            yield "No two rows have the same speaker, so these may be the ids of rows, and not of people."

    def demographics(self) -> Iterator[str]:
        if not self._knows_traits:
            yield "Unknown: they are kept in the report's `evidence` folder, which is missing or damaged."
            return
        stated = [trait for trait in TRAITS if self._rows[trait].notna().any()]
        absent = [trait for trait in TRAITS if trait not in stated]
        lacking = f"No kept row states {_either(absent)}." if absent else ""
        yield f"The values are those that the inputs state. {lacking}".strip() if stated else lacking
        for trait in stated:
            values = _in_decades(self._rows[trait]) if trait == "age" else self._rows[trait]
            yield _by_value(trait.capitalize(), self._rows, values, code, "not stated")

    def durations(self) -> Iterator[str]:
        seconds = self._rows["seconds"].dropna()
        if seconds.empty:
            yield "Unknown: no row's length was measured."
            return

        def cells(rows: pd.DataFrame) -> list[str] | None:
            if not (known := rows["seconds"]).count():
                return None
            return [f"{each:,.2f}" for each in (*known.quantile([0, 0.05, 0.5, 0.95, 1]), known.mean())]

        unmeasured = len(self._rows) - len(seconds)
        left_out = f" This leaves out {count(unmeasured, 'unmeasured row')}." if unmeasured else ""
        yield f"In seconds.{left_out}"
        yield self._for_each(
            ["Shortest", "5th percentile", "Median", "95th percentile", "Longest", "Mean"], cells
        )
        bins = np.searchsorted(_EDGES_IN_SECONDS, seconds, "right")
        counts, sums, edges = np.bincount(bins), np.bincount(bins, seconds), (0, *_EDGES_IN_SECONDS)
        yield table(
            ["Seconds", "Rows", "Share", "Audio", ""],
            (
                [
                    f"{edges[at]} to under {edges[at + 1]}"
                    if at + 1 < len(edges)
                    else f"{edges[at]} or more",
                    f"{counts[at]:,}",
                    share(counts[at], len(seconds)),
                    words.duration(sums[at] / 3600),
                    "█" * int(np.ceil(_BAR * counts[at] / counts.max())),
                ]
                for at in range(bins.min(), len(counts))
            ),
            text_columns=(0, 4),
        )

    def audio(self) -> Iterator[str]:
        rows = self._rows
        if not rows["sample_rate"].count():
            yield "Unknown: no audio was opened."
            return
        yield "As the trainer receives it."
        yield _by_value("Sample rate", rows, rows["sample_rate"], "{:,.0f} Hz".format, NOT_MEASURED)
        yield _by_value("Channels", rows, rows["channels"], "{:.0f}".format, NOT_MEASURED)
        yield _by_value("Codec", rows, rows["codec"], code, NOT_MEASURED)

    def vocabulary(self) -> Iterator[str]:
        whole = self._vocabulary
        if not whole.characters:
            yield "The kept rows have no transcripts."
            return
        if whole.word_count:
            yield from self._words()
        if whole.unspaced:
            yield "Scripts that put no spaces between words are counted in characters, and not as words."
            yield table(
                [self._heading, "Characters", "Distinct", "Seen once"],
                (
                    [line.name, *(f"{each:,}" for each in (own.total(), len(own), [*own.values()].count(1)))]
                    for line in self._lines
                    if (own := line.vocabulary.unspaced)
                ),
            )
            common = sorted(whole.unspaced.items(), key=lambda item: (-item[1], item[0]))[:_COMMON]
            yield _most_common("character", common)
        yield f"The transcripts use {count(len(whole.characters), 'distinct character')}, spaces included."
        if _pace(self._rows):
            yield "The speaking rate is in characters a second, with spaces and with any silence in the clip."
            yield self._for_each(["5th percentile", "Median", "95th percentile"], _pace)

    def _words(self) -> Iterator[str]:
        training = Vocabulary()
        for line in self._lines:
            if line.role == TRAIN:
                training.merge(line.vocabulary)
        compares = training.word_count > 0 and any(line.role == HELD_OUT for line in self._lines)

        def cells(line: _Line) -> list[str]:
            own = line.vocabulary
            once = int((own.words["times"].to_numpy() == 1).sum())
            figures = [f"{each:,}" for each in (own.word_count, len(own.words), once)]
            if compares:
                figures.append(share(own.words_outside(training), own.word_count * (line.role == HELD_OUT)))
            return [line.name, *figures]

        yield "A word is what lies between spaces, with case and the punctuation around it aside."
        header = [self._heading, "Words", "Distinct", "Seen once", *(["Not in training"] if compares else [])]
        yield table(header, (cells(line) for line in self._lines if line.vocabulary.word_count))
        yield _most_common("word", self._vocabulary.most_common(_COMMON))


def _pace(rows: pd.DataFrame) -> list[str] | None:
    pace = (rows["characters"] / rows["seconds"].where(rows["seconds"] > 0)).dropna()
    return None if pace.empty else [f"{each:.1f}" for each in pace.quantile([0.05, 0.5, 0.95])]


def _most_common(noun: str, counts: list[tuple[str, int]]) -> str:
    header = [f"Most common {noun}s", *(code(text) for text, _ in counts)]
    return table(header, [["Times", *(f"{times:,}" for _, times in counts)]])


def _either(traits: list[str]) -> str:
    nouns = [f"{'an' if trait[0] == 'a' else 'a'} {trait}" for trait in traits]
    return " or ".join(filter(None, [", ".join(nouns[:-1]), nouns[-1]]))
