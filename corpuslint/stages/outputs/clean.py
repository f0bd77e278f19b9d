"""Clean copies: the chosen rows of each input, with paths that resolve from where the copy lies."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch, Context
from corpuslint.formats import FORMATS
from corpuslint.formats.base import Written
from corpuslint.formats.paths import relative_to
from corpuslint.model.arrays import Array, Mask, flat, mask, numbers, present, with_columns


class CleanCopy:
    """`staged` and `final` are the folder of all clean copies, before and after publishing."""

    def __init__(self, context: Context, staged: Path, final: Path) -> None:
        self._context, self._source = context, context.source
        self._folder = str((final / self._source.name).parent)
        self._is_kaldi = context.output_format == "kaldi"
        self._writer = FORMATS[context.output_format].writer(
            self._source, staged / self._source.name, self._folder
        )

    def add(self, batch: Batch, chosen: Mask) -> None:
        rows = batch.table if chosen.all() else batch.table.filter(chosen)
        if not len(rows):
            return
        columns: dict[str, Any] = {"path": self._paths(rows)}
        if self._is_kaldi:
            width = numbers(rows["cmvn_columns"]) - numbers(rows["feature_columns"])
            misshapen = (abs(width - 1) > 0) | (abs(numbers(rows["cmvn_rows"]) - 2) > 0)
            columns["cmvn_faulty"] = pa.array(
                present(rows["cmvn_fault"]) | (numbers(rows["cmvn_non_finite"]) > 0) | misshapen
            )
            if self._context.options.reading.map_path or self._context.options.outcome.output_paths != "keep":
                style = self._context.options.outcome.output_paths
                for name in ("features", "cmvn"):
                    inside = mask(pc.starts_with(rows[name], self._source.root + "/")) & (style == "keep")
                    columns[f"{name}_path"] = self._styled(rows[name], inside, self._source.root)
        self._writer.add(with_columns(rows, columns).combine_chunks())

    def _paths(self, rows: pa.Table) -> Array:
        relative = mask(rows["relative"])
        if not self._is_kaldi:
            return self._styled(rows["audio"], relative, self._folder)
        # The recipe dir of a converted input is unknown, so only the working directory can stand in.
        if self._source.format != "kaldi":
            return self._styled(rows["audio"], relative & False, os.path.realpath(os.getcwd()))
        return self._styled(rows["audio"], relative & ~present(rows["original_audio"]), self._source.root)

    def _styled(self, paths: Array, were_relative: Mask, start: str) -> Array:
        style = self._context.options.outcome.output_paths
        if style == "absolute" or (style == "keep" and not were_relative.any()):
            return flat(paths)
        relative = relative_to(flat(paths), start, self._source.root)
        return (
            relative
            if style == "relative" or were_relative.all()
            else pc.if_else(were_relative, relative, flat(paths))
        )

    def close(self) -> Written:
        return self._writer.close()
