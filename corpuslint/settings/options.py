"""Every option of a run, declared once: its type, its default and its flag."""

import codecs
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from corpuslint.errors import UsageError
from corpuslint.schema.decisions import DECISIONS_FILE
from corpuslint.schema.urls import hidden
from corpuslint.settings.values import (
    Expected,
    NonNegative,
    Positive,
    ReadBy,
    SampleRate,
    Section,
    Text,
    checked,
    converted,
    declared_types,
)


class Flag(NamedTuple):
    """A flag, in an annotation, says how the command line shows the option."""

    help: str
    metavar: str | None = None
    short: str | None = None


def _comma_lists(value: Any) -> tuple[str, ...]:
    lists = () if isinstance(value, str) and not value else converted(value, tuple[Text, ...])
    return tuple(name.strip() for each in lists for name in each.split(",") if name.strip())


def _encoding(value: Any) -> str:
    try:
        b"a".decode(converted(value, Text), "replace")
    except (LookupError, UnicodeError):
        raise Expected("the name of a text encoding, such as cp1251") from None
    return codecs.lookup(value).name


def _mappings(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        value = [f"{old}={new}" for old, new in value.items()]
    pairs = converted(value, tuple[Text, ...])
    if not all(pair.find("=") > 0 for pair in pairs):
        raise Expected("OLD=NEW")
    return pairs


def _replacements(value: Any) -> dict[str, str]:
    pairs = converted(value, dict[Text, Annotated[str, Meta(pattern=r"\A[^\0]*\Z")]])
    if any(old in new for old in pairs for new in pairs.values()):
        raise Expected("a table in which no replacement holds text that is itself replaced")
    return pairs


def _steps(value: Any) -> tuple[str, ...]:
    steps = set(map(str.lower, _comma_lists(value))) - {"none"}
    if steps - {"lower", "upper", "punctuation"} or steps >= {"lower", "upper"}:
        raise Expected("a comma list of lower or upper, and punctuation")
    return tuple(sorted(steps, key="punctuation".__eq__))


_RuleNames = Annotated[tuple[str, ...], ReadBy(_comma_lists)]


class Trainer(Section, frozen=True):
    """These options say what the corpus will be trained with."""

    profile: Annotated[
        Text | dict[str, Any] | None,
        Flag(
            "The trainer: a name from `corpuslint profiles`, a TOML file or a Hugging Face model.",
            "NAME|PATH",
        ),
    ] = None
    alphabet: Annotated[Text | None, Flag("The labels: an alphabet file, or en or ru.", "FILE|NAME")] = None
    bytes: Annotated[bool, Flag("The labels are UTF-8 bytes; any alphabet is ignored.")] = False
    tokenizer: Annotated[
        Text | None,
        Flag(
            "The labels: a file of SentencePiece, tokenizers or tokens, or a Hugging Face model.",
            "FILE|MODEL",
        ),
    ] = None
    lang: Annotated[Text | None, Flag("A lang dir, for the vocabulary in its words.txt.", "DIR")] = None
    sample_rate: Annotated[SampleRate | None, Flag("The trainer's sample rate.", "HZ")] = None
    min_duration: Annotated[
        NonNegative | None, Flag("Drop shorter rows; held-out inputs only warn.", "S")
    ] = None
    max_duration: Annotated[Positive | None, Flag("Drop longer rows; held-out inputs only warn.", "S")] = None
    speed: Annotated[
        float, Meta(ge=0.1, le=10), Flag("The fastest speed perturbation that training will apply.", "FACTOR")
    ] = 1.0

    def __post_init__(self) -> None:
        if self.tokenizer and (self.bytes or self.alphabet):
            raise UsageError("--tokenizer sets the labels, so it cannot go with --alphabet or --bytes.")
        if self.max_duration is not None and (self.min_duration or 0) > self.max_duration:
            raise UsageError("--min-duration is above --max-duration.")


class Selection(Section, frozen=True):
    """These options say which rules run, and how strictly."""

    threshold: Annotated[
        dict[Text, NonNegative], Flag("Set a rule's threshold. Repeatable.", "RULE=VALUE")
    ] = msgspec.field(default_factory=dict)
    select: Annotated[_RuleNames, Flag("Run only these rules or families, comma-separated.", "RULES")] = ()
    ignore: Annotated[_RuleNames, Flag("Skip these rules or families.", "RULES")] = ()
    drop: Annotated[_RuleNames, Flag("Treat these rules or families as errors.", "RULES")] = ()


class Fixing(Section, frozen=True):
    fix: Annotated[bool, Flag("Repair in the outputs what can be repaired without changing its meaning.")] = (
        False
    )
    unsafe_fixes: Annotated[
        bool, Flag("Also guess: undo mojibake, swap look-alikes, strip punctuation, upsample.")
    ] = False
    normalize: Annotated[
        tuple[str, ...],
        ReadBy(_steps),
        Flag("Rewrite every transcript: a comma list of lower or upper, and punctuation.", "STEPS"),
    ] = ()
    replacements: Annotated[dict[str, str], ReadBy(_replacements)] = msgspec.field(default_factory=dict)


class Reading(Section, frozen=True):
    """These options shape the evidence, so a stored run cannot be judged again under others."""

    train: Annotated[
        tuple[Text, ...], Flag("An input to train on, for finding leaks. Repeatable.", "PATH")
    ] = ()
    held_out: Annotated[tuple[Text, ...], Flag("A dev or test input. Repeatable.", "PATH")] = ()
    to: Annotated[
        Text | None,
        Flag(
            "Write as csv, deepspeech, kaldi, nemo, lhotse, huggingface, qwen3-asr or webdataset.", "FORMAT"
        ),
    ] = None
    audio_root: Annotated[Text | None, Flag("Where relative audio paths start.", "DIR")] = None
    map_path: Annotated[
        tuple[str, ...],
        ReadBy(_mappings),
        Flag("Rewrite a path prefix from another machine. Repeatable.", "OLD=NEW"),
    ] = ()
    encoding: Annotated[
        str | None,
        ReadBy(_encoding),
        Flag("The encoding of inputs that are not UTF-8, if they are misread.", "NAME"),
    ] = None
    audio_column: Annotated[Text | None, Flag("The column or key of the audio path.", "NAME")] = None
    text_column: Annotated[Text | None, Flag("The column or key of the transcript.", "NAME")] = None
    no_text: Annotated[bool, Flag("A Kaldi dir has no transcripts, or they are to be skipped.")] = False
    no_wav: Annotated[bool, Flag("A Kaldi dir may lack its table of audio.")] = False
    no_feats: Annotated[bool, Flag("Accepted for habit's sake; a Kaldi dir never needs features.")] = False
    run_commands: Annotated[
        bool, Flag("Run a Kaldi dir's commands in a shell, where they cannot be interpreted.")
    ] = False
    allow_remote: Annotated[bool, Flag("Open the URLs that a manifest names.")] = False
    depth: Annotated[
        Literal["manifest", "header", "decode", "listen"],
        Flag("How far audio is opened. listen also matches it to its text, and finds altered copies."),
    ] = "decode"
    asr: Annotated[
        Text | None,
        Flag("A second opinion on transcripts, from a Hugging Face CTC or Whisper model or folder.", "MODEL"),
    ] = None
    asr_rows: Annotated[
        Literal["flagged", "all"], Flag("What that model hears: the rows that listening flags, or all.")
    ] = "flagged"

    @property
    def listens(self) -> bool:
        return self.depth == "listen"

    @property
    def decodes(self) -> bool:
        return self.depth == "decode" or self.listens


class Reviewing(Section, frozen=True):
    """These options say what people have seen already."""

    decisions: Annotated[
        Text | None,
        Flag(f"Rows to keep, drop or edit, as CSV.  [default: {DECISIONS_FILE}, if present]", "FILE"),
    ] = None
    baseline: Annotated[
        Text | None, Flag("An earlier report. Only findings that it lacks fail the run.", "DIR")
    ] = None


class Outcome(Section, frozen=True):
    """These options say what is written, and what fails the run."""

    output_paths: Annotated[
        Literal["keep", "relative", "absolute"], Flag("The style of audio paths in the clean copies.")
    ] = "keep"
    link: Annotated[
        bool, Flag("Link untouched clips and shards into the copies. Writing to one changes the input.")
    ] = False
    no_clean: Annotated[bool, Flag("Write no clean copies.")] = False
    no_html: Annotated[bool, Flag("Skip report.html.")] = False
    fail_on: Annotated[Literal["error", "warning", "never"], Flag("What gives exit status 1.")] = "error"
    fail_on_unchecked: Annotated[bool, Flag("Also fail if any kept audio went unchecked.")] = False
    max_dropped: Annotated[
        Annotated[float, Meta(ge=0, le=100)] | None,
        Flag("Errors give exit 0 while no input loses more than this share.", "PERCENT"),
    ] = None


class Running(Section, frozen=True):
    """No result depends on these."""

    output: Annotated[Text, Flag("Where the report and clean copies go.", "DIR", "-o")] = "corpuslint-out"
    workers: Annotated[
        Annotated[int, Meta(ge=1, le=4096)] | None,
        Flag("Decoder processes.  [default: the usable cores]", "N"),
    ] = None
    scheduler: Annotated[Text | None, Flag("Decode and judge on an existing Dask cluster.", "ADDRESS")] = None
    timeout: Annotated[Positive, Flag("The longest that a file may go without progress.", "S")] = 60.0
    cache_dir: Annotated[
        Text | None, Flag("Where measurements are kept.  [default: .cache in the output dir]", "DIR")
    ] = None
    no_cache: Annotated[bool, Flag("Neither read nor write the cache.")] = False
    no_progress: Annotated[bool, Flag("Show no progress bar.")] = False
    format: Annotated[Literal["text", "json"], Flag("JSON is for scripts.")] = "text"


class Options(Section, frozen=True):
    """Users know only the flat names, such as `alphabet`. The groups say who may look at what."""

    trainer: Trainer = msgspec.field(default_factory=Trainer)
    selection: Selection = msgspec.field(default_factory=Selection)
    fixing: Fixing = msgspec.field(default_factory=Fixing)
    reading: Reading = msgspec.field(default_factory=Reading)
    reviewing: Reviewing = msgspec.field(default_factory=Reviewing)
    outcome: Outcome = msgspec.field(default_factory=Outcome)
    running: Running = msgspec.field(default_factory=Running)

    def __post_init__(self) -> None:
        if self.fixing.fix and not self.reading.decodes and self.reading.to:
            raise UsageError("--fix with --to converts audio, so it needs --depth decode.")
        if self.outcome.no_clean and self.reading.to:
            raise UsageError("--to chooses the format of the clean copies, so it cannot go with --no-clean.")

    def flat(self) -> dict[str, Any]:
        groups = msgspec.structs.astuple(self)
        return {name: value for group in groups for name, value in msgspec.structs.asdict(group).items()}

    def shown(self) -> dict[str, Any]:
        """Returns the options by their flat names, with no secret of a URL."""
        values = self.flat()
        values |= {name: tuple(map(hidden, values[name])) for name in ("train", "held_out", "map_path")}
        return values | {"audio_root": values["audio_root"] and hidden(values["audio_root"])}

    def replaced(self, **values: Any) -> "Options":
        """Returns a copy with other values, given by their flat names. They are not checked."""
        merged = self.flat() | values
        merged["fix"] |= merged["unsafe_fixes"]
        return Options(*(group(*map(merged.get, group.__struct_fields__)) for group in _GROUPS))

    def changed(self, given: Mapping[str, Any], where: str = "Options") -> "Options":
        """Applies a user's values. None leaves an option as it is, and new labels replace the old ones."""
        values = checked({key: value for key, value in given.items() if value is not None}, TYPES, where)
        if any(values.get(name) for name in _NO_LABELS):
            values = _NO_LABELS | values
        if values.get("fix") is False:
            values.setdefault("unsafe_fixes", False)
        values["threshold"] = self.selection.threshold | values.get("threshold", {})
        return self.replaced(**values)


_GROUPS = declared_types(Options).values()
_NO_LABELS = {"alphabet": None, "bytes": False, "tokenizer": None}
TYPES = {name: kind for group in _GROUPS for name, kind in declared_types(group).items()}
