"""`check` and `load_report`."""

import contextlib
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from corpuslint.api.report import Report
from corpuslint.errors import UsageError, machine_errors
from corpuslint.measure.children import Children, default_workers
from corpuslint.schema.jobs import BY_DEPTH
from corpuslint.schema.urls import using_secrets
from corpuslint.settings.config import resolve_options
from corpuslint.settings.values import Expected, Text, converted
from corpuslint.storage.retrying import patience

if TYPE_CHECKING:
    from corpuslint.engine.rule import Rule

PathLike = str | os.PathLike[str]


def check(
    inputs: PathLike | Iterable[PathLike] = (),
    output: PathLike | None = None,
    *,
    rules: Iterable["Rule | Callable[..., Any]"] = (),
    client: Any = None,
    **options: Any,
) -> Report:
    """Lint manifests and corpus folders, and write a report and clean copies to `output`.

    `options` are those of `corpuslint check` in snake case, and override the config file. `rules`
    adds your own; `client` runs the decoding and the built-in rules on a `dask.distributed` cluster.

    Bad data gives findings. Raises UsageError for a bad option or an unusable input, RunError when
    the machine fails, and BrokenRuleError when a rule does.
    """
    rules = tuple(rules) if isinstance(rules, Iterable) and not isinstance(rules, str) else (rules,)
    options = {"output": output, **options}
    settled = resolve_options(options)
    chosen = [name for name, value in options.items() if value is not None]
    try:
        paths = converted(inputs, tuple[Text, ...])
    except Expected:
        raise UsageError(f"'inputs' must be a path or a list of paths, not {inputs!r}.") from None
    workers = settled.running.workers or default_workers()
    patience.timeout = settled.running.timeout
    with (
        machine_errors(settled.running.output),
        using_secrets({}),
        contextlib.closing(Children()) as children,
    ):
        if settled.reading.depth in BY_DEPTH and client is None and not settled.running.scheduler:
            children.start_one(BY_DEPTH[settled.reading.depth])  # so that its imports overlap with ours
        from corpuslint.pipeline.run import run_check
        from corpuslint.pipeline.setup import Setup
        from corpuslint.report.baseline import finisher
        from corpuslint.rules import all_rules

        run_check(
            paths,
            Setup(settled, all_rules(rules)),
            chosen,
            children,
            workers,
            client,
            finisher(settled, children),
        )
    return Report(settled.running.output, rules=rules)


def load_report(directory: PathLike) -> Report:
    """Open the output dir of a finished run. Its tables load on first use, and no audio is needed."""
    return Report(directory)
