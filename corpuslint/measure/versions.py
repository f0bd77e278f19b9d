"""What a measurement depends on. That includes the code itself, so nobody has to remember a number."""

import functools
import importlib.metadata
import importlib.util
from collections.abc import Iterable
from pathlib import Path

import xxhash

from corpuslint.probes import all_probes
from corpuslint.schema.jobs import JobKind
from corpuslint.schema.plugins import all_analyses, analysis_of
from corpuslint.version import __version__

_PACKAGE = Path(__file__).parent.parent
_DECODING_CODE = (
    "audio/**/*.py",
    "storage/*.py",
    "measure/decoding.py",
    "probes/__init__.py",
    "schema/facts.py",
    "schema/effects.py",
    "schema/locations.py",
)


def _digest(files: Iterable[Path]) -> str:
    return xxhash.xxh32_hexdigest(b"".join(path.read_bytes() for path in files))


@functools.cache
def analysis_version(name: str) -> str:
    analysis = all_analyses()[name]
    own = (path for path in sorted(_PACKAGE.glob(f"analyses/{name}/*.py")) if not path.match("*rules.py"))
    return f"{analysis.version}.{_digest([*own, *map(_PACKAGE.joinpath, analysis.code)])}"


@functools.cache
def _module_digest(name: str) -> str:
    if analysis := analysis_of(name):
        return analysis_version(analysis)
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin
    return _digest([Path(spec.origin)])


@functools.cache
def code_digest(patterns: tuple[str, ...]) -> str:
    return _digest(path for pattern in patterns for path in sorted(_PACKAGE.glob(pattern)))


@functools.cache
def _decoding_version() -> str:
    code = code_digest(_DECODING_CODE)
    libraries = (f"{name} {importlib.metadata.version(name)}" for name in ("soundfile", "av", "pyarrow"))
    return f"corpuslint {__version__} (decoding {code}), {', '.join(libraries)}"


def package_version() -> str:
    return f"{__version__} ({code_digest(('**/*.py',))})"


def worker_version(kind: JobKind) -> str:
    module = _module_digest(kind.worker.partition(":")[0])
    return f"{_decoding_version()}, worker {module}"


def probe_version(name: str) -> str:
    if not (probe := all_probes().get(name)):
        return f"no {name}"
    return f"{name} {probe.version} ({_module_digest(probe.__module__)})"


def job_version(kind: JobKind) -> str:
    return ", ".join([worker_version(kind), *map(probe_version, kind.probes)])
