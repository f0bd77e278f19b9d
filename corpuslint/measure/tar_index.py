"""Reading tar shards, each in one task that lists its members and measures its audio."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import xxhash

from corpuslint.formats.members import MEMBERS
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.tasks import REQUESTS, SIZE
from corpuslint.measure.versions import job_version
from corpuslint.outputs.cache import Cache
from corpuslint.schema.arrays import conform, present
from corpuslint.schema.jobs import LISTING, WITH_LISTING, JobKind
from corpuslint.schema.locations import REMOTE
from corpuslint.schema.urls import is_url
from corpuslint.storage import files

_WORTH_SHARING_BYTES = 64 << 20


class TarIndexer:
    """The indexer leaves its measurements in the cache, where the measuring stage finds them."""

    def __init__(self, measurer: Measurer, kind: JobKind | None) -> None:
        self._measurer, self._kind = measurer, kind
        self._scratch, self._cache = measurer.scratch, measurer.cache_folder
        self._walk = WITH_LISTING[kind.name]._replace(probes=kind.probes) if kind else LISTING

    def members(self, paths: Sequence[str]) -> Iterator[pa.Table]:
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as scratch:
            stamps = {path: files.stamp(path) for path in paths}
            indexes = {path: self._index(path, stamp, Path(scratch)) for path, stamp in stamps.items()}
            for path, stamp in stamps.items():
                self._measurer.know(path, stamp)
            new = [path for path in stamps if not len(indexes[path].load())]
            new.sort(key=lambda path: -files.size_of(path) // _WORTH_SHARING_BYTES)
            # The cores would idle beside a few large shards, so those are listed first and then shared out.
            only_listed = [path for path in new if len(new) < self._measurer.workers and _can_be_shared(path)]
            unreadable: dict[str, pa.Table] = {}

            def keep(path: str, answers: pa.Table) -> None:
                members = answers.select(MEMBERS.names)
                if self._kind:
                    self._prime(self._kind, path, answers.filter(present(answers["audio_checked"])))
                if present(members["name"]).any():
                    indexes[path].add(members)
                else:
                    unreadable[path] = members  # permission may be granted without a change to the file

            def walk(kind: JobKind, shards: list[str]) -> list[str]:
                """Lists the shards, and returns those on which the decoder crashed or stalled."""
                storages = [REMOTE if is_url(path) else None for path in shards]
                requests = conform(REQUESTS, len(shards), {"path": shards, "storage": storages})
                sizes = pa.array([stamps[path][0] for path in shards], pa.int64())
                failed = []

                def done(number: int, answers: pa.Table) -> None:
                    if kind != LISTING and _is_blamed(answers):
                        failed.append(shards[number])
                    else:
                        keep(shards[number], answers)

                self._measurer.ask_each(kind, requests.append_column(SIZE, sizes), done)
                return failed

            failed = walk(self._walk, [path for path in new if path not in only_listed])
            walk(LISTING, only_listed + failed)
            for path in paths:
                yield unreadable[path] if path in unreadable else indexes[path].load()

    def _index(self, path: str, stamp: list[int | None], scratch: Path) -> Cache:
        name = xxhash.xxh3_64_hexdigest(path.encode())
        folder = (
            self._cache / f"shards-{name[:2]}" if self._cache and stamp[1] is not None else scratch / name
        )
        return Cache(folder, f"{self._walk.name}.{name}", f"{job_version(self._walk)}, {stamp}", MEMBERS)

    def _prime(self, kind: JobKind, path: str, answers: pa.Table) -> None:
        places = {
            "storage": answers["storage"],
            "byte_offset": answers["offset"],
            "byte_count": answers["size"],
        }
        self._measurer.prime(kind, conform(REQUESTS, len(answers), places | {"path": path}), answers)


def _can_be_shared(path: str) -> bool:
    return path.lower().endswith(".tar") and not is_url(path) and files.size_of(path) > _WORTH_SHARING_BYTES


def _is_blamed(answers: pa.Table) -> bool:
    return bool((present(answers["fault"]) & ~present(answers["name"])).any())
