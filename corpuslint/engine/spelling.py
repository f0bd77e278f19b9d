"""How a corpus spells. The fixes go by that, so it is counted on the transcripts as they were read."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.prefixes import without_prefixes
from corpuslint.schema.arrays import flat, mask
from corpuslint.text.census import Census
from corpuslint.text.confusables import adopted_letters, rows_mixing
from corpuslint.text.normalizing import CASES, count_i_letters, is_turkic
from corpuslint.text.variants import Group, variants_by_input

SPELT_COLUMNS = ["transcript", "language", "translated_into"]
_WEIGHT_OF_LABELS = 10  # in letters: a few rows cannot outvote an alphabet that has ı and no I
_MOST_LANGUAGES = 200  # beyond that, the column holds something else


@dataclass
class _Letters:
    rows: int = 0
    characters: Counter[str] = field(default_factory=Counter)
    mixing: Counter[str] = field(default_factory=Counter)

    def add(self, census: Census, mixing: Counter[str]) -> None:
        self.rows += len(census.texts)
        self.characters.update(census.counts)
        self.mixing.update(mixing)

    def adopted(self) -> str:
        return adopted_letters(self.rows, self.characters, self.mixing)


def _dotless_letters(context: Context) -> Counter[str] | None:
    """Starts the count that tells whether an input pairs I with ı, if that could change a letter."""
    lacks = context.lacks
    by_labels = (lacks("I") and not lacks("ı")) or (lacks("i") and not lacks("İ"))
    matters = by_labels or not CASES.keys().isdisjoint(context.options.fixing.normalize)
    return Counter({"ı": _WEIGHT_OF_LABELS * by_labels}) if matters else None


def with_spelling(contexts: list[Context], batches: Iterable[tuple[int, pa.Table]]) -> list[Context]:
    """Each batch comes with the number of its input, and has the `SPELT_COLUMNS`."""
    corpus, inputs = _Letters(), [_Letters() for _ in contexts]
    by_language = defaultdict[tuple[int, str], Counter[str]](Counter)
    dotless = list(map(_dotless_letters, contexts))
    for number, rows in batches:
        batch = without_prefixes(Batch(rows, contexts[number]).changed({}))
        census = batch.census
        stated = flat(pc.coalesce(batch["translated_into"], batch["language"], ""))
        mixing = rows_mixing(census)
        for letters in (corpus, inputs[number]):
            letters.add(census, mixing)
        if (counts := dotless[number]) is not None:
            counts.update(count_i_letters(batch["transcript"]))
        if len(languages := pc.unique(stated).to_pylist()) > _MOST_LANGUAGES:
            by_language[number, ""].update(census.counts)
            continue
        for language in languages:
            by_language[number, language].update(census.narrowed(mask(pc.equal(stated, language))).counts)
    variants = variants_by_input([Group(*key, each) for key, each in by_language.items()])
    shared = corpus.adopted()
    return [
        replace(
            context,
            turkic=bool(counts and is_turkic(counts)),
            variants=variants[at],
            adopted=shared + own.adopted(),
        )
        for at, (context, own, counts) in enumerate(zip(contexts, inputs, dotless, strict=True))
    ]
