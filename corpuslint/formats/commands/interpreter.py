"""Reading a wav.scp command as a source file plus arithmetic, so that no shell is needed."""

import itertools
import os
import re
import shlex
from collections.abc import Callable, Iterator

from corpuslint.formats.commands.chain import Chain, Opaque, count, extension, hertz, seconds
from corpuslint.formats.commands.sox import interpret_sox
from corpuslint.schema import effects
from corpuslint.schema.locations import Decoding

# A word in which a shell would expand nothing, or a pipe.
_TOKEN = re.compile(r"""\s*((?:[^\s|&;<>()$`\\"'*?\[\]{}~#]++|'[^']*+'|"[^"$`\\]*+"|\\.)++|\|(?!\|))""")
_OFFSET = re.compile(r"(.+):(\d{1,15})")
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
    """`command` ends with its `|`."""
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


def with_source(value: str, path: str) -> str:
    """An interpretable wav.scp value, reading this path instead."""
    if not value.endswith("|"):
        return f"{path}:{split_offset(value)[1]}"
    source = interpret(value).source
    path = f"./{path}" if path.startswith("-") else path
    if path == source:
        return value
    for match in list(_tokens(value))[1:]:
        name, offset = split_offset(word := _unquoted(match[1]))
        if source in (word, name):
            new = path if source == word else f"{path}:{offset}"
            return value[: match.start(1)] + shlex.quote(new) + value[match.end(1) :]
    return value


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
