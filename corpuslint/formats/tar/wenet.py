"""WeNet: a list of tar shards, one path on each line."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.junk import Junk
from corpuslint.formats.paths import choose_root, mapped, resolved, route_in
from corpuslint.formats.patterns import MAX_SHARDS, has_wildcards
from corpuslint.formats.reading import Found, Input, Parsed, Problems
from corpuslint.formats.series import in_series, pattern_of
from corpuslint.formats.tar.reader import SampleReader
from corpuslint.formats.tar.webdataset import is_tar
from corpuslint.formats.tar.writer import SampleWriter
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.schema.findings import WARNING
from corpuslint.schema.urls import has_ending, hidden, is_url
from corpuslint.settings.options import Reading
from corpuslint.storage import files

_LIST = "data.list"


def _is_list(file: TextFile) -> bool:
    lines = [line.strip() for line in file.head(20) if line.strip()]
    return 2 * sum(map(is_tar, lines)) > len(lines)


class WeNetShards(Format):
    name = "wenet-shards"
    skips_other_columns = True
    order = 95
    copies_keep_folder = holds_audio = unique_ids = True

    def inputs_in(self, folder: str) -> Sequence[str | Found]:
        path = os.path.join(folder, _LIST)
        return [path] if files.is_file(path) and _is_list(TextFile(path, path, "latin-1")) else []

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        is_named_so = has_ending(input.path, (".list", ".lst", ".txt"))
        if not is_named_so or not files.is_file(input.path) or not _is_list(candidate.text):
            return None
        problems = Problems(input.given)
        listed = _listed(candidate.text, input, options, problems)
        input.files = [path for path in listed if files.is_file(path)]
        input.missing = sorted(map(input.shown, set(listed).difference(input.files)))
        if not input.files:
            raise UsageError(
                f"None of the shards in {input.given} exists, such as {listed[0]}. Pass --audio-root or"
                " --map-path."
            )
        return self._batches(input, candidate, options, problems)

    def _batches(
        self, input: Input, candidate: Candidate, options: Reading, problems: Problems
    ) -> Iterator[Parsed]:
        yield Parsed(problems=problems.take())
        yield from SampleReader(self, input, options, by_last_dot=True).batches(candidate.members)

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


def _listed(file: TextFile, input: Input, options: Reading, problems: Problems) -> list[str]:
    lines: dict[str, int] = {}
    junk = Junk(input.given)
    for block in file.blocks():
        filled = {
            at: line for at, line in enumerate(map(str.strip, block.texts.to_pylist()), block.first) if line
        }
        shards = sum(map(is_tar, set(filled.values())))
        junk.count(len(filled) - shards, shards, "Each line must name another tar file.")
        for number, line in filled.items():
            if lines.setdefault(hidden(line), number) != number:
                message = "This shard is listed twice, and was read once. The clean copy lists it once."
                problems.add("manifest-dialect", message, severity=WARNING, line=number, found=line[:300])
        if len(lines) > MAX_SHARDS:
            raise UsageError(f"{input.given} lists over {MAX_SHARDS:,} shards, the limit for one input.")
    written = mapped(pa.array(lines, pa.string()), options)
    urls = [path for path in written.to_pylist() if is_url(path)]
    if urls and not options.allow_remote:
        raise UsageError(f"{input.given} lists URLs, such as {urls[0]}. Pass --allow-remote to open them.")
    roots = [options.audio_root] if options.audio_root else [os.path.dirname(input.path), os.getcwd()]
    return list(dict.fromkeys(resolved(written, choose_root(written, roots))[0].to_pylist()))


class _Writer(SampleWriter):
    starts_at_working_directory = True

    def targets(self, shards: list[str]) -> list[Path]:
        """Shards keep their places, unless they lie elsewhere or another list could have the same names."""
        home = self.input.folder or os.path.dirname(self.input.path)
        series, *others = in_series([*self.input.files])
        is_plain = (
            not others and route_in(home, series[0]) is not None and not has_wildcards(pattern_of(series))
        )
        if is_plain and not any(map(self.destination.receipts.is_taken, targets := super().targets(shards))):
            return targets
        folder = self.destination.staged.with_suffix(".shards")
        endings = (".tar.gz" if has_ending(path, "gz") else ".tar" for path in shards)
        return [folder / f"shards_{number:09d}{ending}" for number, ending in enumerate(endings)]

    def finished(self, targets: list[Path]) -> Written:
        destination = self.destination
        routes = (os.path.relpath(target, destination.staged.parent) for target in targets)
        paths = pa.array([os.path.join(destination.final_folder, route) for route in routes])
        listed = self.styled(paths, np.zeros(len(paths), bool), os.getcwd()).to_pylist()
        destination.staged.write_text("".join(f"{path}\n" for path in listed), "utf-8")
        return Written()
