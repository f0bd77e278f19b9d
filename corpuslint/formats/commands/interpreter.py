"""Reading a wav.scp command as a source file plus arithmetic, so that no shell is needed."""

import functools
import itertools
import os
import re
import shlex
from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.commands.chain import Chain, Opaque, count, extension, hertz, seconds
from corpuslint.formats.commands.sox import interpret_sox
from corpuslint.formats.paths import prefix_mappings
from corpuslint.schema import effects
from corpuslint.schema.arrays import only, present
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


def _flac(words: Iterator[str], chain: Chain) -> None:
    long_options = {
        "--decode": "d",
        "--stdout": "c",
        "--silent": "s",
        "--totally-silent": "s",
        "--force": "f",
    }
    letters, files = "", []
    for word in words:
        if word.startswith("-") and word != "-":
            letters += long_options[word] if word.startswith("--") else word[1:]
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
            chain.steps.append(effects.Pick(count(next(words), 2) - 1))
        elif word == "-t":
            start, end = next(words).split(":")
            chain.steps.append(effects.Trim(seconds(start or "0"), seconds(end) if end else None))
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
    before_input = {
        flag in itertools.takewhile("-i".__ne__, options) for flag in options.keys() & {"-ss", "-t", "-to"}
    }
    if len(before_input) > 1:
        raise Opaque  # the times then count from different places
    chain.read(name)
    chain.steps.append(effects.Opens("ffmpeg", ""))
    if name != "-":
        chain.decoding = Decoding(by_ffmpeg=True)
    if options.keys() & {"-ss", "-t", "-to"}:
        start = seconds(options.get("-ss", "0"))
        end = (
            start + seconds(options["-t"])
            if "-t" in options
            else seconds(options["-to"])
            if "-to" in options
            else None
        )
        chain.steps.append(effects.Trim(start, end))
    if "-map_channel" in options:
        chain.steps.append(
            effects.Pick(count(str(int(options["-map_channel"].removeprefix("0.0.")) + 1)) - 1)
        )
    if "-ac" in options:
        chain.steps.append(effects.Channels(count(options["-ac"])))
    if "-ar" in options:
        chain.steps.append(effects.Rate(hertz(options["-ar"])))
    codec = _FFMPEG_CODECS[options.get("-acodec") or options.get("-c:a") or "pcm_s16le"]
    chain.steps.append(effects.Write("wav", codec, "up"))


PROGRAMS: dict[str, Callable[[Iterator[str], Chain], None]] = {
    "cat": _cat,
    "wav-copy": _wav_copy,
    "flac": _flac,
    "sph2pipe": _sph2pipe,
    "sox": interpret_sox,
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
