"""`check` and `load_report`."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from corpuslint import tuning
from corpuslint.api.report import Report
from corpuslint.errors import UsageError, machine_errors
from corpuslint.measure.children import Children, default_workers
from corpuslint.schema.jobs import BY_DEPTH
from corpuslint.schema.urls import using_secrets
from corpuslint.settings.config import resolve_options
from corpuslint.settings.options import Options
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
    paths, workers = paths_in(inputs), settled.running.workers or default_workers()
    with started(settled, client) as children:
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


def paths_in(inputs: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    try:
        return converted(inputs, tuple[Text, ...])
    except Expected:
        raise UsageError(f"'inputs' must be a path or a list of paths, not {inputs!r}.") from None


@contextlib.contextmanager
def started(options: Options, client: Any) -> Iterator[Children]:
    """Gives a run its decoder children, and one clear error if the machine fails."""
    patience.timeout = options.running.timeout
    with (
        machine_errors(options.running.output),
        using_secrets({}),
        contextlib.closing(Children()) as children,
    ):
        if options.reading.depth in BY_DEPTH and client is None and not options.running.scheduler:
            children.start_one(BY_DEPTH[options.reading.depth])  # so that its imports overlap with ours
        if tuning.is_command_line:
            tuning.hide_pandas_from_arrow()
        from corpuslint.settings.models import forget_models

        forget_models()
        yield children


def load_report(directory: PathLike) -> Report:
    """Open the output dir of a finished run. Its tables load on first use, and no audio is needed."""
    return Report(directory)
