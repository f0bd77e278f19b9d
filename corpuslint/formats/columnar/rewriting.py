"""A shard again, with only some of its rows and with what fixes have changed in them."""

import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.columnar.columns import Chosen, kinds_in
from corpuslint.formats.columnar.shard import Shard, with_values, without_views
from corpuslint.formats.columnar.texts import fitted
from corpuslint.schema.arrays import Array, Mask, flat, integers, is_blank, present
from corpuslint.storage.columnar import RATE, SAMPLES, Column, values_of

# The columns of a table of edits, which has a row for each kept one, and null where nothing changes.
# Any further column has the name of one of `Chosen.others`.
LINE, PATH, TEXT, CLIP = ".line", ".path", ".text", ".clip"  # the last is a WAV file that goes into the cell


def changes_nothing(edits: pa.Table) -> bool:
    return all(is_blank(edits[name]) for name in edits.column_names if name != LINE)


def rewrite(shard: Shard, chosen: Chosen, edits: pa.Table, target: Path) -> None:
    """Raises ValueError if damage is in the way of a kept row."""
    fit, lines, done = fitted(chosen, shard.schema), integers(edits[LINE]), 0
    assert fit
    kept: Mask = np.zeros(lines[-1], bool)
    kept[lines - 1] = True
    with shard.writer(target) as writer:
        for piece in shard.pieces(kept, fit.audio.content):
            writer.write_batch(_edited(piece, edits.slice(done, len(piece)), fit))
            done += len(piece)
    if done < len(edits):
        raise ValueError("it has fewer rows than it had")


def _edited(piece: pa.RecordBatch, edits: pa.Table, chosen: Chosen) -> pa.RecordBatch:
    kinds, columns = kinds_in(piece.schema), {PATH: chosen.audio.path, TEXT: chosen.text} | chosen.others
    new = {
        column: edits[name]
        for name, column in columns.items()
        if column and name in edits.column_names and not is_blank(edits[name])
    }
    if chosen.audio.content and not is_blank(edits[CLIP]):
        new |= _clips(edits[CLIP].to_pylist(), chosen.audio.content, kinds)
    values = {
        column: _over(values_of(piece, column), flat(each), kinds[column]) for column, each in new.items()
    }
    return with_values(piece, piece.schema, values) if values else piece


def _over(old: Array, new: Array, kind: pa.DataType) -> Array:
    if pa.types.is_integer(kind):  # whole seconds may be corrected to a fraction
        new = pc.round(new.cast(pa.float64()))
    plain = without_views(kind)
    return pc.if_else(present(new), new.cast(plain, safe=False), old.cast(plain))


def _clips(paths: list[str | None], content: Column, kinds: dict[Column, pa.DataType]) -> dict[Column, Array]:
    wavs = [None if path is None else Path(path).read_bytes() for path in paths]
    if not pa.types.is_struct(kinds[content]):
        return {content: pa.array(wavs, pa.binary())}
    import soundfile

    sample = kinds[*content, SAMPLES].value_type
    scale = "int16" if pa.types.is_integer(sample) else "float32"
    decoded = [soundfile.read(io.BytesIO(wav), dtype=scale) if wav else (None, None) for wav in wavs]
    samples, rates = zip(*decoded, strict=True)
    return {(*content, SAMPLES): pa.array(samples), (*content, RATE): pa.array(rates, pa.int64())}
