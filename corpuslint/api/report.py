"""A finished run, for Python and notebooks. Heavy libraries load with the first method that needs them."""

import functools
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpuslint.api.export import Export
from corpuslint.errors import UsageError
from corpuslint.outputs.reports import read_summary
from corpuslint.schema.wording import count

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from corpuslint.explorer.server import Explorer
    from corpuslint.report.compare import Comparison
    from corpuslint.report.files import ReportFiles
    from corpuslint.report.review import Review

_WORST_COLUMNS = ["row", "manifest", "line", "id", "severity", "message", "transcript", "duration", "kept"]
# A Dask frame or an explorer reads its files later, so a temporary report must outlive its last reference.
_read_later: list["Report"] = []

_OF_PROBLEMS = ("duration", "kept", "rules")


class Report:
    """Made by `check` and `load_report`. `summary` is summary.json, and `directory` the output dir."""

    def __init__(self, directory: str | os.PathLike[str], *, rules: Iterable[Any] = ()) -> None:
        self.summary: dict[str, Any] = read_summary(Path(directory))
        self.directory = Path(directory).absolute()
        self._shown_as = os.fspath(directory)
        self._rules = rules

    @functools.cached_property
    def _files(self) -> "ReportFiles":
        from corpuslint.report.files import ReportFiles

        self._require_current()
        return ReportFiles(self.directory)

    def _require_current(self) -> None:
        if read_summary(self.directory) != self.summary:
            raise UsageError(f"A later run has replaced the report in {self._shown_as}. Load it again.")

    @functools.cached_property
    def utterances(self) -> "pd.DataFrame":
        """One row for each input row, in input order."""
        return self._files.utterances.read().to_pandas()

    @functools.cached_property
    def findings(self) -> "pd.DataFrame":
        """One row for each finding. `row` joins it to `utterances`."""
        return self._files.findings.read().to_pandas()

    def _columns(self, *names: str) -> "pd.DataFrame":
        """Gives a frame with at least these columns of the utterances, without loading the others."""
        return (
            self.utterances if "utterances" in vars(self) else self._files.utterances.read(names).to_pandas()
        )

    def to_dask(self, table: str = "utterances") -> Any:
        """`utterances` or `findings` as a Dask frame, for reports too large for memory."""
        import dask.dataframe

        if table not in ("utterances", "findings"):
            raise UsageError(f"The tables are 'utterances' and 'findings', not {table!r}.")
        _read_later.append(self)
        # Converting would turn the lists of rules into text.
        with dask.config.set({"dataframe.convert-string": False}):
            return dask.dataframe.read_parquet(self.directory / f"{table}.parquet", split_row_groups=True)

    def worst(self, rule: str, count: int = 10) -> "pd.DataFrame":
        """A rule's worst findings with their utterances, by its own measure, such as the frames lacking."""
        from corpuslint.rules import require_known

        require_known(rule, self.summary["by_rule"])
        findings = self._files.findings_at(self._files.worst_findings([rule], count)[rule])
        rows = self._files.utterances_at(findings["row"].drop_null().unique().to_numpy()).to_pandas()
        frame = findings.to_pandas().merge(
            rows.drop(columns=["manifest", "line", "id"]), on="row", how="left"
        )
        return frame[[*_WORST_COLUMNS, *frame.columns.difference(_WORST_COLUMNS, sort=False)]]

    def show(self, utterance: int | str) -> Any:
        """One utterance, by row or id, with its findings, marked transcript, player and spectrogram."""
        from corpuslint.report.views.notebook import utterance_view

        return utterance_view(self.directory, self._files, self.summary, utterance)

    def words(self, rows: Any = None) -> "pd.DataFrame":
        """Each word of these rows, or of all, with its times in the clip and how badly it fits there.

        `rows` is as for `decide`. What listening did not find out is NaN.
        """
        import numpy as np

        from corpuslint.report.alignment import COLUMNS, word_table
        from corpuslint.report.frames import named_rows

        self._require_current()
        known = self._files.utterances.read(["row", "id"]).to_pandas()
        chosen = known["row"] if rows is None else list(dict.fromkeys(named_rows(known, rows)))
        if absent := [row for row in chosen if not 0 <= row < len(known)]:
            raise UsageError(f"No row has the number {absent[0]}.")
        utterances = self._files.utterances_at(np.array(chosen, np.intp), COLUMNS)
        return word_table(self.directory, utterances, bool(self.summary["settings"].get("asr"))).to_pandas()

    def by_speaker(self) -> "pd.DataFrame":
        """Rows, hours and findings for each speaker, the worst first."""
        from corpuslint.report.frames import problems_by

        rows = self._columns("speaker", *_OF_PROBLEMS)
        return problems_by(rows, rows["speaker"])

    def by_folder(self) -> "pd.DataFrame":
        """Rows, hours and findings for each folder of audio, the worst first."""
        from corpuslint.report.frames import problems_by

        rows = self._columns("audio", "original_audio", *_OF_PROBLEMS)
        paths = rows["original_audio"].fillna(rows["audio"])
        return problems_by(rows, paths.map(os.path.dirname, na_action="ignore").rename("folder"))

    def plot(self, kind: str) -> "Figure":
        """A figure: durations, sample_rates, characters, hours_lost, ctc, mismatch or word_mismatch."""
        from corpuslint.report.views.plots import plot

        return plot(kind, self.summary, self._files)

    def rejudge(
        self,
        output: str | os.PathLike[str] | None = None,
        *,
        rules: Iterable[Any] | None = None,
        **options: Any,
    ) -> "Report":
        """Judge the stored measurements under other options, opening no audio.

        Without `output`, the new report lives in a temporary folder for as long as it is in use.
        """
        from corpuslint.report.whatif import rejudge

        rules = self._rules if rules is None else tuple(rules)
        folder = os.fspath(output) if output else tempfile.mkdtemp(prefix="corpuslint-")
        clean_up = (
            functools.partial(shutil.rmtree, folder, ignore_errors=True) if output is None else lambda: None
        )
        try:
            rejudge(self.directory, folder, options, rules)
        except BaseException:
            clean_up()
            raise
        report = Report(folder, rules=rules)
        weakref.finalize(report, clean_up)
        return report

    def compare(self, later: "Report") -> "Comparison":
        """What is new, resolved and unchanged in a later report."""
        from corpuslint.report.compare import Comparison
        from corpuslint.report.matching import Side

        if not isinstance(later, Report):
            raise UsageError(f"compare takes a Report, not {later!r}. Open a folder with load_report.")
        return Comparison(*(Side(each.directory, each.summary, each._files) for each in (self, later)))

    def write_clean(
        self, where: Any, output: str | os.PathLike[str], *, keep_errors: bool = False
    ) -> list[Path]:
        """Write each input's kept rows that match a pandas mask or query string into `output`.

        `keep_errors` lets matching rows with errors through too. Raises UsageError if an input has changed.
        """
        from corpuslint.report.frames import chosen_rows
        from corpuslint.report.whatif import write_clean

        chosen = chosen_rows(self.utterances, where) & (self.utterances["kept"].to_numpy() | keep_errors)
        return write_clean(self.directory, chosen, os.fspath(output), self._rules)

    def export(
        self,
        output: str | os.PathLike[str],
        to: str | None = None,
        *,
        split: str | Mapping[str, float | str] | None = None,
        where: Any = None,
        **options: Any,
    ) -> Export:
        """Write the kept rows of all inputs to `output` as one dataset, with a part for each split.

        The arguments are those of `corpuslint export` in snake case, and `where` may also be a mask. Raises
        UsageError if an input has changed.
        """
        from corpuslint.exporting.request import request_of
        from corpuslint.exporting.run import run_export
        from corpuslint.report.frames import chosen_rows

        self._require_current()
        where = where if isinstance(where, str | None) else chosen_rows(self.utterances, where)
        request = request_of({"output": output, "to": to, "split": split, "where": where, **options})
        run_export(self.directory, self._shown_as, self.summary, request, self._rules)
        return Export(request.output)

    def decide(
        self,
        rows: Any,
        action: str,
        *,
        transcript: str | None = None,
        rule: str | None = None,
        note: str | None = None,
        decisions: str | os.PathLike[str] | None = None,
        replace: bool = False,
    ) -> Path:
        """Record `keep`, `drop` or `edit` in the file of decisions, and return its path.

        `rows` is a row number or an id, a list of them, a mask, or a frame such as `worst` gives. Of a list,
        a mask or a frame, rows that have another decision are left alone unless `replace` is set. Rows that
        cannot be kept or edited give a warning, or a UsageError if no row is left.
        """
        from corpuslint.report.frames import is_one_row, named_rows

        review = self._review(decisions)
        chosen, replace = named_rows(self._columns("id"), rows), replace or is_one_row(rows)
        change = review.record(chosen, action, transcript=transcript, rule=rule, note=note, replace=replace)
        if change.left_alone:
            message = f"Nothing was recorded for {count(change.left_alone, 'row')} with another decision."
            warnings.warn(f"{message} To replace those, pass replace=True.", stacklevel=2)
        if change.refused:
            first = change.refused[min(change.refused)]
            message = f"Nothing was recorded for {count(len(change.refused), 'row')}. {first}"
            if not change.rows:
                raise UsageError(message)
            warnings.warn(message, stacklevel=2)
        return review.path

    def apply_decisions(self, decisions: str | os.PathLike[str] | None = None) -> "Report":
        """Write this report and its clean copies anew with the decisions, measuring no audio. Returns it."""
        self._review(decisions).apply()
        self.summary = read_summary(self.directory)
        for name in ("_files", "utterances", "findings"):
            vars(self).pop(name, None)
        return self

    def explore(
        self,
        *,
        port: int = 0,
        decisions: str | os.PathLike[str] | None = None,
        browser: bool = False,
        allow_remote: bool = False,
    ) -> "Explorer":
        """Start the explorer in the background. It shows as a link, and has `url`, `wait()` and `stop()`."""
        from corpuslint.explorer import start

        explorer = start(
            self.directory,
            port=port,
            decisions=None if decisions is None else os.fspath(decisions),
            rules=self._rules,
            browser=browser,
            allow_remote=allow_remote,
        )
        _read_later.append(self)
        return explorer

    def _review(self, decisions: str | os.PathLike[str] | None) -> "Review":
        from corpuslint.report.review import Review

        self._require_current()
        return Review(self.directory, None if decisions is None else os.fspath(decisions), self._rules)

    def __repr__(self) -> str:
        from corpuslint.report.views.terminal import summary_lines

        return "\n".join(line.plain for line in summary_lines(self.summary, self._shown_as, 100))

    def _repr_html_(self) -> str:
        from corpuslint.report.views.markup import render

        return render("summary.html", summary=self.summary)
