"""corpuslint: a linter for speech-recognition corpora.

The names in `__all__` are the public interface. Every submodule is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from corpuslint.errors import BrokenRuleError, CorpuslintError, RunError, UsageError
from corpuslint.version import __version__

if TYPE_CHECKING:
    from corpuslint.api.check import check, load_report
    from corpuslint.api.export import Export
    from corpuslint.api.report import Report
    from corpuslint.api.segment import Segments, segment
    from corpuslint.engine.custom import rule
    from corpuslint.report.compare import Comparison

__all__ = [
    "BrokenRuleError",
    "Comparison",
    "CorpuslintError",
    "Export",
    "Report",
    "RunError",
    "Segments",
    "UsageError",
    "__version__",
    "check",
    "load_report",
    "rule",
    "segment",
]

# Loaded on first use, so that `--help` and the decoder children start quickly.
_HOMES = {
    "check": "api.check",
    "load_report": "api.check",
    "Report": "api.report",
    "Export": "api.export",
    "Comparison": "report.compare",
    "rule": "engine.custom",
    "segment": "api.segment",
    "Segments": "api.segment",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'corpuslint' has no attribute '{name}'")
    return getattr(importlib.import_module(f"corpuslint.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
