"""Reading a wav.scp command as a source file plus arithmetic, so that no shell is needed."""

import functools
import itertools
import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.paths import prefix_mappings
from corpuslint.schema import effects
from corpuslint.schema.arrays import only, present
from corpuslint.schema.effects import Reads, Step
from corpuslint.schema.locations import COMMAND, Decoding
from corpuslint.settings.options import Reading

# A word in which a shell would expand nothing, or a pipe.
_TOKEN = re.compile(r"""\s*((?:[^\s|&;<>()$`\\"'*?\[\]{}~#]++|'[^']*+'|"[^"$`\\]*+"|\\.)++|\|(?!\|))""")
_OFFSET = re.compile(r"(.+):(\d{1,15})")
# An argument that neither a shell nor a program reads anything into, apart from its extension.
_PLAIN_FILE = re.compile(
    r"""(?<=[ '"])(?P<stem>[\w./][\w./+,=@%-]*)(?<=\w)(?P<extension>\.[A-Za-z]\w*)(?=[ |'"])"""
)
_STAND_IN = "\ue000"
_LONGEST_COMMAND = 10_000  # shlex takes quadratic time over a long word
_SECONDS = re.compile(r"(?:(?:(\d{1,6}):)?(\d{1,6}):)?(\d{1,9}\.?\d*|\.\d+)")
_AS_IT_SAYS = Decoding()


class Opaque(Exception):
    """Only a shell could say what this command gives."""


@dataclass
class Chain:
    """What the programs of a command add up to."""

    source: str = ""
    offset: int | None = None  # of the source in its archive
    decoding: Decoding = _AS_IT_SAYS
    steps: list[Step] = field(default_factory=list)

    def read(self, name: str, containers: str | None = None) -> None:
        """The first program reads a file, and each later one its standard input."""
        if (name == "-") != bool(self.source):
            raise Opaque
        self.source = self.source or name
        if containers:
            self.steps.append(Reads(containers, None))


def extension(name: str) -> str:
    return os.path.splitext(name)[1][1:].lower()


def _seconds(text: str) -> float:
    match = _SECONDS.fullmatch(text)
    if match is None:
        raise Opaque
    return 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + float(match[3])


def _count(text: str | int, most: int = 1024) -> int:
    if not 0 < int(text) <= most:
        raise Opaque
    return int(text)


def _hertz(text: str) -> int:
    value = float(text.removesuffix("k")) * (1000 if text.endswith("k") else 1)
    if not 1 <= value <= 768_000:
        raise Opaque
    return round(value)


def split_offset(value: str) -> tuple[str, int]:
    match = _OFFSET.fullmatch(value)
    return (match[1], int(match[2])) if match else (value, 0)


def _tokens(command: str) -> Iterator[re.Match[str]]:
    position, end = 0, len(command.rstrip())
    while position < end:
        match = _TOKEN.match(command, position)
        if match is None:
            raise Opaque
        position = match.end()
        yield match


def _unquoted(token: str) -> str:
    return shlex.split(token)[0] if "'" in token or '"' in token or "\\" in token else token


def interpret(command: str) -> Chain:
    """Reads a command that ends with its `|`. Raises Opaque if only a shell could say what it gives."""
    if len(command) > _LONGEST_COMMAND:
        raise Opaque
    chain, words = Chain(), []
    for match in _tokens(command):
        if match[1] != "|":
            words.append(_unquoted(match[1]))
        elif words and (program := PROGRAMS.get(os.path.basename(words[0]))):
            try:
                program(iter(words[1:]), chain)
            except (StopIteration, ValueError, KeyError):
                raise Opaque from None
            words = []
        else:
            raise Opaque
    if words or not chain.source:
        raise Opaque
    return chain


def template_of(value: str) -> tuple[str, str | None]:
    """Returns a command with a stand-in for the file that it reads, and that file.

    Most commands of a corpus differ in nothing else, so one interpretation serves them all. Any other value
    is its own template.
    """
    if len(value) <= _LONGEST_COMMAND and _STAND_IN not in value and (file := _PLAIN_FILE.search(value)):
        template = value[: file.start()] + _STAND_IN + value[file.end("stem") :]
        if _source_of(template) == _STAND_IN + file["extension"]:
            return template, file[0]
    return value, None


@functools.lru_cache(maxsize=1 << 12)
def _source_of(command: str) -> str | None:
    try:
        return interpret(command).source
    except Opaque:
        return None


@functools.lru_cache(maxsize=1 << 12)
def _around_source(command: str) -> tuple[str, str, str] | None:
    """Returns what precedes the word that names the source, the offset in that word, and what follows it."""
    source = _source_of(command)
    for match in list(_tokens(command))[1:]:
        name, offset = split_offset(word := _unquoted(match[1]))
        if source in (word, name):
            return command[: match.start(1)], "" if source == word else f":{offset}", command[match.end(1) :]
    return None


def with_source(value: str, path: str) -> str:
    """Makes an interpretable wav.scp value read this path instead."""
    if not value.endswith("|"):
        return f"{path}:{split_offset(value)[1]}"
    template, file = template_of(value)
    path = f"./{path}" if path.startswith("-") else path
    if path == (file or _source_of(value)) or not (parts := _around_source(template)):
        return value
    before, offset, after = parts
    return before + shlex.quote(path + offset) + after


def _only(files: list[str]) -> str:
    if len(files) != 1:
        raise Opaque
    return files[0]


def _cat(words: Iterator[str], chain: Chain) -> None:
    name = _only(list(words) or ["-"])
    if name != "-" and name.startswith("-"):
        raise Opaque
    chain.read(name)


def _wav_copy(words: Iterator[str], chain: Chain) -> None:
    name, offset = split_offset(next(words))
    if list(words) != ["-"] or name.startswith(("--", "ark:", "scp:")) or name.endswith("|"):
        raise Opaque
    chain.read(name)
    chain.steps.append(effects.Opens("wav-copy", "wav"))
    chain.offset = offset or chain.offset


_FLAC_LETTERS = {"--decode": "d", "--stdout": "c", "--silent": "s", "--totally-silent": "s", "--force": "f"}


def _flac(words: Iterator[str], chain: Chain) -> None:
    letters, files = "", []
    for word in words:
        if word.startswith("-") and word != "-":
            letters += _FLAC_LETTERS[word] if word.startswith("--") else word[1:]
        else:
            files.append(word)
    if not {"c", "d"} <= set(letters) <= set("cdsf"):
        raise Opaque
    chain.read(name := _only(files))
    chain.steps += [effects.Opens("flac", extension(name)), effects.Write("wav", None, "nearest")]


def _sph2pipe(words: Iterator[str], chain: Chain) -> None:
    container, codec, files = "sphere", None, []
    for word in words:
        if word == "-f":
            container = {"wav": "wav", "rif": "wav", "sph": "sphere"}[next(words)]
        elif word in ("-p", "-u", "-a"):
            codec = {"-p": "pcm_s16", "-u": "mulaw", "-a": "alaw"}[word]
        elif word == "-c":
            chain.steps.append(effects.Pick(_count(next(words), 2) - 1))
        elif word == "-t":
            start, end = next(words).split(":")
            chain.steps.append(effects.Trim(_seconds(start or "0"), _seconds(end) if end else None))
        elif word.startswith("-"):
            raise Opaque
        else:
            files.append(word)
    chain.read(_only(files), "sphere")
    chain.steps.append(effects.Write(container, codec, "nearest"))


_FFMPEG_FLAGS = ("-nostdin", "-y", "-hide_banner", "-nostats", "-vn", "-bitexact")
_FFMPEG_NEUTRAL = ("-v", "-loglevel", "-threads", "-ab", "-b:a", "-map_metadata", "-fflags")
_FFMPEG_CODECS = {"pcm_s16le": "pcm_s16", "pcm_s24le": "pcm_s24", "pcm_s32le": "pcm_s32", "pcm_u8": "pcm_u8"}
_FFMPEG_CODECS |= {"pcm_f32le": "pcm_f32", "pcm_mulaw": "mulaw", "pcm_alaw": "alaw"}
_FFMPEG_OUTPUT = ("-f", "-ar", "-ac", "-acodec", "-c:a", "-map_channel")


def _ffmpeg(words: Iterator[str], chain: Chain) -> None:
    options: dict[str, str] = {}
    outputs: list[str] = []
    for word in words:
        known = word in ("-i", "-ss", "-t") or ("-i" in options and word in (*_FFMPEG_OUTPUT, "-to"))
        if outputs:
            raise Opaque  # ffmpeg ignores options after the output
        if known and word not in options:
            options[word] = next(words)
        elif word in _FFMPEG_NEUTRAL:
            next(words)
        elif word not in _FFMPEG_FLAGS:
            outputs.append(word)
    name = "-" if options["-i"] in ("pipe:", "pipe:0") else options["-i"]
    if _only(outputs) not in ("-", "pipe:", "pipe:1") or options["-f"] != "wav" or re.match(r"\w+:", name):
        raise Opaque
    times, before_input = (
        options.keys() & {"-ss", "-t", "-to"},
        set(itertools.takewhile("-i".__ne__, options)),
    )
    if times & before_input and times - before_input:
        raise Opaque  # the times then count from different places
    chain.read(name)
    chain.steps.append(effects.Opens("ffmpeg", ""))
    if name != "-":
        chain.decoding = Decoding(by_ffmpeg=True)
    if times:
        start = _seconds(options.get("-ss", "0"))
        if "-t" in options:
            chain.steps.append(effects.Trim(start, start + _seconds(options["-t"])))
        else:
            chain.steps.append(effects.Trim(start, _seconds(options["-to"]) if "-to" in options else None))
    if "-map_channel" in options:
        chain.steps.append(effects.Pick(_count(int(options["-map_channel"].removeprefix("0.0.")) + 1) - 1))
    if "-ac" in options:
        chain.steps.append(effects.Channels(_count(options["-ac"])))
    if "-ar" in options:
        chain.steps.append(effects.Rate(_hertz(options["-ar"])))
    codec = _FFMPEG_CODECS[options.get("-acodec") or options.get("-c:a") or "pcm_s16le"]
    chain.steps.append(effects.Write("wav", codec, "up"))


# The options and effects of sox whose outcome follows from the source's header.
_SOX_NEUTRAL = re.compile(r"-[qRDGS]|-V\d?|--no-dither|--guard|--no-show-progress")
_SOX_FORMAT_OPTIONS = {
    "-t": "type", "-r": "rate", "-b": "bits", "-c": "channels", "-e": "encoding", "-v": "volume",
    "--vol": "volume", "--endian": "endian",
}  # fmt: skip
_SOX_FORMAT_OPTIONS |= {f"--{name}": name for name in _SOX_FORMAT_OPTIONS.values()}
_SOX_CONTAINERS = {
    "wav": "wav rf64", "wavpcm": "wav rf64", "flac": "flac", "sph": "sphere", "nist": "sphere", "mp3": "mp3",
    "ogg": "ogg", "vorbis": "ogg", "opus": "ogg", "aiff": "aiff", "aif": "aiff", "au": "au",
}  # fmt: skip
_SOX_ENCODINGS = {"signed-integer": "s", "unsigned-integer": "u", "floating-point": "f"}
_SOX_ENCODINGS |= {"mu-law": "mulaw", "u-law": "mulaw", "a-law": "alaw"}
_SOX_EFFECTS = ("remix", "channels", "rate", "downsample", "trim", "speed", "vol", "gain", "norm", "dither")
_SOX_ARGUMENT = re.compile(r"[-=+]?[\d.][\w.,:-]*|-[a-zA-Z]?|dB")
_SOX_CHANNELS = re.compile(r"([1-9]\d*)?([,-]([1-9]\d*)?)*")  # that remix puts into one


def _sox(words: Iterator[str], chain: Chain) -> None:
    name, given = _sox_file(words)
    output, wanted = _sox_file(words)
    if output != "-" or wanted.get("type") not in ("wav", "wavpcm") or "endian" in wanted:
        raise Opaque
    is_raw = given.get("type") == "raw" or ("type" not in given and name.endswith(".raw"))
    if is_raw and name != "-":
        chain.read(name)
        codec = _sox_codec(given)
        if codec in (None, "signed"):
            raise Opaque
        chain.decoding = Decoding(
            raw_codec=codec,
            raw_rate=_hertz(given["rate"]),
            raw_channels=_count(given.get("channels", "1")),
            raw_big_endian=given.get("endian") == "big",
        )
    elif given.keys() - {"type", "volume", "ignore-length"} or (name == "-" and given.get("type") != "wav"):
        raise Opaque  # it overrides the header, or depends on what the last stage wrote
    else:
        _sox_read(name, given, chain)
    if "volume" in given:
        chain.steps.append(effects.Gain(_sox_gain(given["volume"], False)))
    for effect, *arguments in _sox_effects(words):
        chain.steps += _sox_steps(effect, arguments)
    if "channels" in wanted:
        chain.steps.append(effects.Channels(_count(wanted["channels"])))
    if "rate" in wanted:
        chain.steps.append(effects.Rate(_hertz(wanted["rate"])))
    chain.steps.append(effects.Write("wav", _sox_codec(wanted), "nearest"))


def _sox_read(name: str, given: dict[str, str], chain: Chain) -> None:
    ignores_length = "ignore-length" in given
    if ignores_length and not chain.steps:  # no program has rewritten the file's own header
        chain.decoding = Decoding(ignore_length=True)
    chain.read(name, _SOX_CONTAINERS[given["type"]] if "type" in given else None)
    kind = given.get("type", extension(name))
    chain.steps.append(effects.Opens("sox", kind, ignores_length))


def _sox_file(words: Iterator[str]) -> tuple[str, dict[str, str]]:
    """Returns the next file name, and the format options before it."""
    options: dict[str, str] = {}
    while (word := next(words)).startswith("-") and word != "-":
        if word in ("-L", "-B"):
            options["endian"] = "big" if word == "-B" else "little"
        elif word == "--ignore-length":
            options["ignore-length"] = ""
        elif not _SOX_NEUTRAL.fullmatch(word):
            flag, attached = word.partition("=")[::2] if word.startswith("--") else (word[:2], word[2:])
            options[_SOX_FORMAT_OPTIONS[flag]] = attached or next(words)
    if word.startswith("|"):
        raise Opaque  # sox would run it
    return word, options


def _sox_codec(options: dict[str, str]) -> str | None:
    bits = _count(options["bits"], 64) if "bits" in options else None
    if bits and bits % 8:
        raise Opaque
    if "encoding" not in options:
        return None if bits is None else "pcm_u8" if bits == 8 else f"pcm_s{bits}"
    # sox takes any unambiguous start of a name.
    (kind,) = {kind for name, kind in _SOX_ENCODINGS.items() if name.startswith(options["encoding"])}
    if kind in ("mulaw", "alaw"):
        return kind
    if bits is None:
        return {"s": "signed", "u": "pcm_u8", "f": "pcm_f32"}[kind]
    if (kind == "u" and bits != 8) or (kind == "f" and bits < 32):
        raise Opaque
    return f"pcm_{kind}{bits}"


def _sox_effects(words: Iterator[str]) -> list[list[str]]:
    found: list[list[str]] = []
    for word in words:
        if word in _SOX_EFFECTS:
            found.append([word])
        elif found and _SOX_ARGUMENT.fullmatch(word):
            found[-1].append(word)
        else:
            raise Opaque
    return found


def _sox_gain(text: str, in_decibels: bool) -> float:
    value = float(text.removesuffix("dB"))
    if not abs(value) < 1000:
        raise Opaque
    return 10 ** (value / 20) if in_decibels or text.endswith("dB") else abs(value)


def _sox_steps(effect: str, arguments: list[str]) -> list[effects.Step]:
    if effect == "dither":
        return []
    if effect == "norm" or (effect == "gain" and arguments[:1] == ["-n"]):
        (level,) = [each for each in arguments if each != "-n"] or ["0"]
        return [effects.Normalize(_sox_gain(level, True))]
    if effect in ("vol", "gain"):
        (level,) = [each for each in arguments if each != "dB"]
        return [effects.Gain(_sox_gain(level, effect == "gain" or "dB" in arguments))]
    if effect == "downsample":  # sox still writes the old rate, unless -r asks for another
        return [effects.Narrow(_count(arguments[0]) if arguments else 2)]
    if effect == "remix":
        if not arguments or not all(map(_SOX_CHANNELS.fullmatch, arguments)):
            raise Opaque
        if len(arguments) == 1 and arguments[0].isdigit():
            return [effects.Pick(_count(arguments[0]) - 1)]
        highest = max(map(_count, re.findall(r"\d+", " ".join(arguments))), default=1)
        return [effects.Needs(highest), effects.Channels(len(arguments))]
    if effect == "trim":
        start, length = arguments if len(arguments) != 1 else (arguments[0], None)
        first = _seconds(start.removeprefix("="))
        if length is None:
            return [effects.Trim(first, None)]
        return [effects.Trim(first, _seconds(length[1:]) if length[0] == "=" else first + _seconds(length))]
    if effect == "rate":
        rates = [each for each in arguments if not re.fullmatch("-[a-zA-Z]", each)]
        if len(rates) > 1:
            raise Opaque
        return [effects.Rate(_hertz(rate)) for rate in rates]
    (argument,) = arguments
    if effect == "speed":
        if not 0.01 < float(argument) < 100:
            raise Opaque
        return [effects.Speed(float(argument))]
    return [effects.Channels(_count(argument))]


PROGRAMS: dict[str, Callable[[Iterator[str], Chain], None]] = {
    "cat": _cat,
    "wav-copy": _wav_copy,
    "flac": _flac,
    "sph2pipe": _sph2pipe,
    "sox": _sox,
    "ffmpeg": _ffmpeg,
}


def mapped_commands(commands: pa.Array, options: Reading) -> pa.Array:
    """Applies `--map-path` to commands that a shell will run, wherever a word starts with the old prefix."""
    for old, new in prefix_mappings(options, backslashes=False):
        if shlex.quote(new) == new:  # anything else might break the command's own quoting
            commands = pc.replace_substring_regex(commands, rf"""([\s'"=]){re.escape(old)}""", rf"\1{new}")
    return commands


def shell_locations(commands: pa.Array, root: str, prefix: str = "") -> dict[str, pa.Array]:
    """Returns the location columns that leave the commands to a shell, for those that are not null."""
    is_command = present(commands)
    return {
        f"{prefix}storage": only(is_command, pa.repeat(COMMAND, len(commands))),
        f"{prefix}address": pc.utf8_slice_codeunits(commands, 0, -1),  # without the |
        f"{prefix}address_root": only(is_command, pa.repeat(root, len(commands))),
    }
