"""The sox options and effects whose outcome follows from the source's header."""

import re
from collections.abc import Iterator

from corpuslint.formats.commands.chain import Chain, Opaque, count, extension, hertz, seconds
from corpuslint.schema import effects
from corpuslint.schema.locations import Decoding

_NEUTRAL = re.compile(r"-[qRDGS]|-V\d?|--no-dither|--guard|--no-show-progress")
_FORMAT_OPTIONS = {
    "-t": "type",
    "-r": "rate",
    "-b": "bits",
    "-c": "channels",
    "-e": "encoding",
    "-v": "volume",
}
_FORMAT_OPTIONS |= {f"--{name}": name for name in _FORMAT_OPTIONS.values()} | {
    "--vol": "volume",
    "--endian": "endian",
}
_CONTAINERS = {"wav": "wav rf64", "wavpcm": "wav rf64", "flac": "flac", "sph": "sphere", "nist": "sphere"}
_CONTAINERS |= {
    "mp3": "mp3",
    "ogg": "ogg",
    "vorbis": "ogg",
    "opus": "ogg",
    "aiff": "aiff",
    "aif": "aiff",
    "au": "au",
}
_ENCODINGS = {"signed-integer": "s", "unsigned-integer": "u", "floating-point": "f"}
_ENCODINGS |= {"mu-law": "mulaw", "u-law": "mulaw", "a-law": "alaw"}
_EFFECTS = ("remix", "channels", "rate", "downsample", "trim", "speed", "vol", "gain", "norm", "dither")
_ARGUMENT = re.compile(r"[-=+]?[\d.][\w.,:-]*|-[a-zA-Z]?|dB")


def interpret_sox(words: Iterator[str], chain: Chain) -> None:
    name, given = _file(words)
    output, wanted = _file(words)
    if output != "-" or wanted.get("type") not in ("wav", "wavpcm") or "endian" in wanted:
        raise Opaque
    is_raw = given.get("type") == "raw" or ("type" not in given and name.endswith(".raw"))
    if is_raw and name != "-":
        chain.read(name)
        codec = _codec(given)
        if codec in (None, "signed"):
            raise Opaque
        chain.decoding = Decoding(
            raw_codec=codec,
            raw_rate=hertz(given["rate"]),
            raw_channels=count(given.get("channels", "1")),
            raw_big_endian=given.get("endian") == "big",
        )
    elif given.keys() - {"type", "volume", "ignore-length"} or (name == "-" and given.get("type") != "wav"):
        raise Opaque  # it overrides the header, or depends on what the last stage wrote
    else:
        _read(name, given, chain)
    if "volume" in given:
        chain.steps.append(effects.Gain(_gain(given["volume"], False)))
    for effect, *arguments in _effects(words):
        chain.steps += _steps(effect, arguments)
    if "channels" in wanted:
        chain.steps.append(effects.Channels(count(wanted["channels"])))
    if "rate" in wanted:
        chain.steps.append(effects.Rate(hertz(wanted["rate"])))
    chain.steps.append(effects.Write("wav", _codec(wanted), "nearest"))


def _read(name: str, given: dict[str, str], chain: Chain) -> None:
    ignores_length = "ignore-length" in given
    if ignores_length and not chain.steps:  # no program has rewritten the file's own header
        chain.decoding = Decoding(ignore_length=True)
    chain.read(name, _CONTAINERS[given["type"]] if "type" in given else None)
    kind = given.get("type", extension(name))
    chain.steps.append(effects.Opens("sox", kind, ignores_length))


def _file(words: Iterator[str]) -> tuple[str, dict[str, str]]:
    """The next file name, and the format options before it."""
    options: dict[str, str] = {}
    while (word := next(words)).startswith("-") and word != "-":
        if word in ("-L", "-B"):
            options["endian"] = "big" if word == "-B" else "little"
        elif word == "--ignore-length":
            options["ignore-length"] = ""
        elif not _NEUTRAL.fullmatch(word):
            flag, attached = word.partition("=")[::2] if word.startswith("--") else (word[:2], word[2:])
            options[_FORMAT_OPTIONS[flag]] = attached or next(words)
    if word.startswith("|"):
        raise Opaque  # sox would run it
    return word, options


def _codec(options: dict[str, str]) -> str | None:
    bits = count(options["bits"], 64) if "bits" in options else None
    if bits and bits % 8:
        raise Opaque
    if "encoding" not in options:
        return None if bits is None else "pcm_u8" if bits == 8 else f"pcm_s{bits}"
    # sox takes any unambiguous start of a name.
    (kind,) = {kind for name, kind in _ENCODINGS.items() if name.startswith(options["encoding"])}
    if kind in ("mulaw", "alaw"):
        return kind
    if bits is None:
        return {"s": "signed", "u": "pcm_u8", "f": "pcm_f32"}[kind]
    if (kind == "u" and bits != 8) or (kind == "f" and bits < 32):
        raise Opaque
    return f"pcm_{kind}{bits}"


def _effects(words: Iterator[str]) -> list[list[str]]:
    found: list[list[str]] = []
    for word in words:
        if word in _EFFECTS:
            found.append([word])
        elif found and _ARGUMENT.fullmatch(word):
            found[-1].append(word)
        else:
            raise Opaque
    return found


def _gain(text: str, in_decibels: bool) -> float:
    value = float(text.removesuffix("dB"))
    if not abs(value) < 1000:
        raise Opaque
    return 10 ** (value / 20) if in_decibels or text.endswith("dB") else abs(value)


def _steps(effect: str, arguments: list[str]) -> list[effects.Step]:
    if effect == "dither":
        return []
    if effect == "norm" or (effect == "gain" and arguments[:1] == ["-n"]):
        (level,) = [each for each in arguments if each != "-n"] or ["0"]
        return [effects.Normalize(_gain(level, True))]
    if effect in ("vol", "gain"):
        (level,) = [each for each in arguments if each != "dB"]
        return [effects.Gain(_gain(level, effect == "gain" or "dB" in arguments))]
    if effect == "downsample":  # sox still writes the old rate, unless -r asks for another
        return [effects.Narrow(count(arguments[0]) if arguments else 2)]
    if effect == "remix":
        if not arguments or not all(
            re.fullmatch(r"([1-9]\d*)?([,-]([1-9]\d*)?)*", each) for each in arguments
        ):
            raise Opaque
        if len(arguments) == 1 and arguments[0].isdigit():
            return [effects.Pick(count(arguments[0]) - 1)]
        highest = max(map(count, re.findall(r"\d+", " ".join(arguments))), default=1)
        return [effects.Needs(highest), effects.Channels(len(arguments))]
    if effect == "trim":
        start, length = arguments if len(arguments) != 1 else (arguments[0], None)
        first = seconds(start.removeprefix("="))
        last = (
            None if length is None else seconds(length[1:]) if length[0] == "=" else first + seconds(length)
        )
        return [effects.Trim(first, last)]
    if effect == "rate":
        rates = [each for each in arguments if not re.fullmatch("-[a-zA-Z]", each)]
        if len(rates) > 1:
            raise Opaque
        return [effects.Rate(hertz(rate)) for rate in rates]
    (argument,) = arguments
    if effect == "speed":
        if not 0.01 < float(argument) < 100:
            raise Opaque
        return [effects.Speed(float(argument))]
    return [effects.Channels(count(argument))]
