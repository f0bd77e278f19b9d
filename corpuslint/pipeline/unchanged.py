"""Whether the files of each input are still those that were read and measured."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.workspace import Workspace
from corpuslint.errors import RunError
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import all_formats
from corpuslint.measure.children import Children
from corpuslint.measure.requests import STATUS, are_urls, statuses_of
from corpuslint.measure.results import file_stamps
from corpuslint.outputs.evidence import Evidence, Extent
from corpuslint.pipeline.measure import audio_requests
from corpuslint.schema.arrays import Mask, flat, from_tuples, integers, mask, only, present
from corpuslint.schema.facts import Status
from corpuslint.schema.locations import location_names
from corpuslint.schema.urls import is_url, run_threads
from corpuslint.storage import files
from corpuslint.storage.files import file_digest

_REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class Watcher:
    """A watcher looks at files from a child process, so a stalled mount ends the run and cannot hang it."""

    children: Children
    timeout: float
    of_all_clips: bool = True  # or only of those that a copy takes in

    def _stamps(self, paths: pa.Array) -> np.ndarray:
        return file_stamps(statuses_of(pa.table({"path": paths}), self.timeout, self.children))

    def note(self, evidence: Evidence, extent: Extent, rows: pa.Table) -> None:
        """Stamps the further files of a batch that was just read. Measuring stamps its audio."""
        input = evidence.inputs[extent.input]
        if found := all_formats()[input.format].further_files(input, rows):
            paths = pc.unique(pa.concat_arrays(list(map(flat, found)))).drop_null()
            paths = paths.filter(~are_urls(paths) | mask(pc.starts_with(paths, f"{input.path}/")))
            if len(paths):
                evidence.further.write_answers(extent.number, {"path": paths, "stamp": self._stamps(paths)})

    def changes(self, workspace: Workspace, inputs: Iterable[int]) -> dict[int, str]:
        """Returns a clause for each of these inputs that has a changed file."""
        files.forget()
        evidence = workspace.evidence
        if any(input.root.startswith("hf:") for input in evidence.inputs):
            self.children.release_idle()  # they remember the Hub's listings
        changed = {number: _changed_listing(evidence.inputs[number]) for number in inputs}
        watched = {
            number
            for number, path in changed.items()
            if not path and (self.of_all_clips or workspace.contexts[number].copy_format.holds_audio)
        }
        for extent in evidence.extents:
            if extent.input in watched and (noted := evidence.further.get(extent.number)) is not None:
                changed[extent.input] = changed[extent.input] or self._changed(noted["path"], noted["stamp"])
        if watched:
            workspace.each_batch(partial(self._changed_clip, watched=watched), changed.update)
        return {
            number: _clause(evidence.inputs[number].shown(path), path)
            for number, path in changed.items()
            if path
        }

    def _changed_clip(self, workspace: Workspace, extent: Extent, watched: set[int]) -> dict[int, str]:
        path = extent.input in watched and self.changed_audio(workspace.evidence, extent)
        return {extent.input: path} if path else {}

    def changed_audio(self, evidence: Evidence, extent: Extent, among: Mask | bool = True) -> str | None:
        """Returns the first of these clips that has changed since it was measured. Shards do not count."""
        if not evidence.measured.path(extent.number).exists():
            return None
        stamps = evidence.measured.read(extent.number, ["file_stamp"])["file_stamp"]
        paths = audio_requests(evidence, extent, location_names("audio"))["path"]
        return self._changed(only(present(stamps) & among, paths), stamps)

    def changed_conversions(self, evidence: Evidence) -> dict[int, str]:
        """Returns a clause, as `changes` does, if a file that the run converted has changed since."""
        for extent in evidence.extents:
            if (rows := evidence.converted.get(extent.number)) is not None:
                paths = only(present(rows["file_stamp"]), rows["audio"])
                if path := self._changed(paths, rows["file_stamp"]):
                    return {extent.input: _clause(path, path)}
        return {}

    def changed_source(self, evidence: Evidence, row: int) -> str | None:
        """Returns the clip or the shard of one row if it has changed. No URL is asked about."""
        extent = evidence.extent_of(row)
        position, stamps = row - extent.first_row, evidence.inputs[extent.input].stamps
        path = evidence.rows.read(extent.number, ["audio"])["audio"][position].as_py()
        if path is None or is_url(path):
            return None
        if path not in stamps:
            return self.changed_audio(evidence, extent, np.arange(extent.rows) == position)
        then = file_stamps(from_tuples(STATUS, [Status(stamps[path][0], stamps[path][1])]))
        return self._changed(pa.array([path]), pa.array(then))

    def _changed(self, paths: pa.Array, stamps: pa.Array) -> str | None:
        differs = present(paths) & (self._stamps(flat(paths)) != integers(stamps))
        return paths[int(np.argmax(differs))].as_py() if differs.any() else None

    @contextlib.contextmanager
    def watching(self, workspace: Workspace, inputs: Iterable[int]) -> Iterator[None]:
        """Looks for changes after the block, even if it fails: a changing file can break any reader."""
        try:
            yield
        except Exception as error:
            changes: dict[int, str] = {}
            if not isinstance(error, RunError):  # a machine that is failing is asked no more
                with contextlib.suppress(RunError, OSError):
                    changes = self.changes(workspace, inputs)
            _end_run_for(changes)
            raise
        _end_run_for(self.changes(workspace, inputs))


def _clause(shown: str, path: str) -> str:
    return f"{shown} has {'changed' if files.exists(path) else 'gone'}"


def _end_run_for(changes: dict[int, str]) -> None:
    for change in changes.values():
        raise RunError(
            f"{change} during the run, so nothing was written. Any earlier report is whole. Run the check"
            " again once nothing writes to the corpus."
        )


def _changed_listing(input: Input) -> str | None:
    """Returns a changed manifest, table or shard. A manifest that was only touched has not changed."""
    paths = list(input.digests | input.stamps)
    # The answers are remembered. On the Hub, one listing answers for a whole folder.
    with run_threads(_REQUESTS_AT_ONCE) as pool:
        list(pool.map(files.exists, (path for path in paths if is_url(path) and path[:3] != "hf:")))

    def is_same(path: str) -> bool:
        if not files.is_file(path):
            return False
        if path in input.stamps and files.stamp(path) == input.stamps[path]:
            return True
        return path in input.digests and file_digest(path) == input.digests[path]

    return next(itertools.filterfalse(is_same, paths), None)
