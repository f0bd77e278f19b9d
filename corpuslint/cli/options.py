"""The flags of `check`, which other commands borrow. An unset flag is None, so the config file applies."""

from collections.abc import Callable
from typing import Any

import click

from corpuslint.cli.output import format_option
from corpuslint.errors import UsageError

Decorator = Callable[[Any], Any]


def _value(names: str, metavar: str, help: str, kind: Any = str, many: bool = False) -> Decorator:
    return click.option(*names.split(), metavar=metavar, help=help, type=kind, multiple=many)


def _choice(name: str, choices: str, help: str) -> Decorator:
    return click.option(name, type=click.Choice(choices.split()), help=help)


def _flag(name: str, help: str) -> Decorator:
    return click.option(name, is_flag=True, default=None, help=help)


READING = (
    _value("--encoding", "NAME", "The encoding of inputs that are not UTF-8, if it cannot be told."),
    _value("--audio-column", "NAME", "The column or key of the audio path."),
    _value("--text-column", "NAME", "The column or key of the transcript."),
)
CHECKING = (
    _value("-o --output", "DIR", "Where the report and clean copies go.  [default: corpuslint-out]"),
    _value(
        "--profile",
        "NAME|PATH",
        "The trainer: a name from `corpuslint profiles`, a TOML file or a model folder.",
    ),
    _value("--alphabet", "FILE|NAME", "The labels: an alphabet file, or en or ru."),
    _flag("--bytes", "The labels are UTF-8 bytes; any alphabet is ignored."),
    _value(
        "--tokenizer", "FILE", "The labels: a SentencePiece model, vocab.json, tokenizer.json or tokens.txt."
    ),
    _value("--lang", "DIR", "A Kaldi lang dir, for its vocabulary."),
    _value("--sample-rate", "HZ", "The trainer's sample rate.", int),
    _value("--min-duration", "S", "Drop shorter rows; held-out inputs only warn.", float),
    _value("--max-duration", "S", "Drop longer rows; held-out inputs only warn.", float),
    _value("--speed", "FACTOR", "The fastest speed perturbation that training will apply.", float),
    _value("--threshold", "RULE=VALUE", "Set a rule's threshold. Repeatable.", many=True),
    _value("--select", "RULES", "Run only these rules or families, comma-separated.", many=True),
    _value("--ignore", "RULES", "Skip these rules or families.", many=True),
    _value("--drop", "RULES", "Treat these rules or families as errors.", many=True),
    _value("--train", "PATH", "An input to train on, for finding leaks. Repeatable.", many=True),
    _value("--held-out", "PATH", "A dev or test input. Repeatable.", many=True),
    _flag("--fix", "Repair in the outputs what can be repaired without changing its meaning."),
    _flag("--unsafe-fixes", "Also guess: undo mojibake, swap look-alikes, strip punctuation, upsample."),
    _choice("--to", "deepspeech kaldi nemo", "Write the clean copies in this format."),
    _choice(
        "--output-paths",
        "keep relative absolute",
        "The style of audio paths in the clean copies.  [default: keep]",
    ),
    _value("--audio-root", "DIR", "Where relative audio paths start."),
    _value("--map-path", "OLD=NEW", "Rewrite a path prefix from another machine. Repeatable.", many=True),
    *READING,
    _flag("--no-text", "Kaldi: the dir has no transcripts, or skip them."),
    _flag("--no-wav", "Kaldi: the dir may lack wav.scp."),
    _flag("--no-feats", "Kaldi: accepted for habit's sake; feats.scp is never required."),
    _flag("--run-commands", "Kaldi: run wav.scp commands that cannot be interpreted, in a shell."),
    _choice("--depth", "manifest header decode", "How far audio is opened.  [default: decode]"),
    _value("--workers", "N", "Decoder processes.  [default: the usable cores]", int),
    _value("--scheduler", "ADDRESS", "Decode on an existing Dask cluster."),
    _value("--timeout", "S", "The longest that a file may go without progress.  [default: 60]", float),
    _value("--cache-dir", "DIR", "Where measurements are kept.  [default: .cache in the output dir]"),
    _flag("--no-cache", "Neither read nor write the cache."),
    _flag("--no-html", "Skip report.html."),
    _flag("--no-progress", "Show no progress bar."),
    _choice("--fail-on", "error warning never", "What gives exit status 1.  [default: error]"),
    _flag("--fail-on-unchecked", "Also fail if any kept audio went unchecked."),
    _value(
        "--max-dropped", "PERCENT", "Errors give exit 0 while no input loses more than this share.", float
    ),
    format_option,
)


def with_options(options: tuple[Decorator, ...]) -> Decorator:
    def decorate(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were typed, as options of the Python API."""
    options = {name: value for name, value in flags.items() if value is not None and value != ()}
    if "threshold" in options:
        try:
            options["threshold"] = {
                rule: float(value) for rule, value in (pair.split("=") for pair in options["threshold"])
            }
        except ValueError:
            raise UsageError("--threshold takes RULE=NUMBER, such as quiet-audio=0.02.") from None
    return options
