"""Labels counted on the ids of a real tokenizer."""

import importlib
import itertools
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from corpuslint.errors import UsageError
from corpuslint.schema.arrays import count_in_rows
from corpuslint.text.census import Census, count_repeats
from corpuslint.text.documents import read_json, read_optional_json
from corpuslint.text.labels.base import LabelCounts, Labels

TOKENIZER_FILES = ("tokenizer.json", "vocab.json", "tokenizer.model", "bpe.model", "tokens.txt")  # best first
_TEXTS_AT_ONCE = 4096
_HAN = "([\u4e00-\u9fff])"  # slow to compile, and only WeNet needs it
_SPECIAL = re.compile(r"<.+>|\[.+\]|#\d+")
# The unknown token, and the names of the CTC blank.
_NO_LABELS = ("<unk>", "[UNK]", "<pad>", "[PAD]", "<blank>", "<blk>")
_SPACE_TOKENS = ("<space>", "▁", "|")
_SEPARATOR, _SPECIAL_TOKEN = "the tokenizer's word separator", "a special token of the tokenizer"
_CONTROL = re.compile(
    r"[<\[]/?(?:s|unk|pad|blank|blk|eps|bos|eos|sos|sos/eos|cls|sep|mask)[>\]]|<\|.+\|>|#\d+", re.IGNORECASE
)


def _reserved(tokens: Iterable[str], separator: str | None) -> dict[str, str]:
    special = dict.fromkeys(filter(_CONTROL.fullmatch, tokens), _SPECIAL_TOKEN)
    return special | ({separator: _SEPARATOR} if separator else {})


class Tokenizer(Labels):
    restricts = True
    unknown_id = -1

    def __init__(self, path: Path) -> None:
        self.path = str(path)
        self.name = f"tokenizer {path}"
        self._lacking: dict[str, bool] = {}

    def encode(self, texts: list[str]) -> list[list[int]]:
        raise NotImplementedError

    def lacks(self, character: str) -> bool:
        if character not in self._lacking:
            self._lacking[character] = self.unknown_id in self.encode([character])[0]
        return self._lacking[character]

    def count(self, census: Census) -> LabelCounts | None:
        texts = census.texts.to_pylist()
        encoded = [
            ids
            for start in range(0, len(texts), _TEXTS_AT_ONCE)
            for ids in self.encode(texts[start : start + _TEXTS_AT_ONCE])
        ]
        lengths = np.fromiter(map(len, encoded), np.intp, len(encoded))
        offsets = np.concatenate(([0], np.cumsum(lengths)))
        ids = np.fromiter(itertools.chain.from_iterable(encoded), np.int64, offsets[-1])
        unknown = count_in_rows(ids == self.unknown_id, offsets) > 0
        return LabelCounts(lengths, count_repeats(ids, offsets), unknown)


def _library(name: str, path: Path) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UsageError(
            f"Reading {path} needs the {name} library. Run `pip install {name}`,"
            " or reinstall from the checkout with the [tokenizers] extra."
        ) from None


class SentencePiece(Tokenizer):
    library: str = "sentencepiece"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        library = _library(self.library, path)
        try:
            self._model = library.SentencePieceProcessor(model_file=str(path))
        except (OSError, RuntimeError, ValueError):
            raise UsageError(
                f"--tokenizer: {path} is not a SentencePiece model, vocab.json, tokenizer.json or tokens.txt."
            ) from None
        self.unknown_id = self._model.unk_id()
        # Its control pieces, such as <s>, are never matched in text.
        pieces = map(self._model.id_to_piece, range(self._model.get_piece_size()))
        self.tags = frozenset(
            each for each in pieces if _SPECIAL.fullmatch(each) and not _CONTROL.fullmatch(each)
        )
        self.reserved = {"▁": _SEPARATOR}

    def encode(self, texts: list[str]) -> list[list[int]]:
        return self._model.encode(texts)


class WeNetPieces(SentencePiece):
    """WeNet upper-cases a text, and gives the model only what lies between its Chinese characters."""

    upper_cases = True

    def encode(self, texts: list[str]) -> list[list[int]]:
        parts = list(map(re.compile(_HAN).split, map(str.upper, texts)))
        between = iter(super().encode([part for each in parts for part in each[::2]]))
        return [
            [id for at, part in enumerate(each) for id in ([-ord(part)] if at % 2 else next(between))]
            for each in parts
        ]


class TokenizerJson(Tokenizer):
    library: str = "tokenizers"

    def __init__(self, path: Path, document: dict[str, Any]) -> None:
        super().__init__(path)
        library = _library(self.library, path)
        self._document, model = document, document["model"]
        unpadded = document | {"padding": None, "truncation": None}
        try:
            tokenizer = library.Tokenizer.from_str(json.dumps(unpadded))
            # From version 1.0 on, only a compiled tokenizer encodes.
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        except Exception as error:  # the library raises nothing narrower
            raise UsageError(f"--tokenizer: {path} cannot be loaded: {error}") from None
        token = model.get("unk_token")
        unknown = self._tokenizer.token_to_id(token) if token else model.get("unk_id")
        self.unknown_id = -1 if unknown is None else unknown
        added = document.get("added_tokens") or []
        self.tags = frozenset(each["content"] for each in added)
        has_separator = "▁" in json.dumps(document.get("decoder"), ensure_ascii=False)
        self.reserved = _reserved(self.tags, "▁" if has_separator else None)
        self.reserved |= {each["content"]: _SPECIAL_TOKEN for each in added if each.get("special")}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles its document, since a compiled tokenizer cannot be sent to a cluster's worker."""
        return TokenizerJson, (Path(str(self.path)), self._document)

    def lacks(self, character: str) -> bool:
        # A BPE model with no unknown token deletes what it does not know.
        deleted = self.unknown_id < 0 and not character.isspace() and not self.encode([character])[0]
        return deleted or super().lacks(character)

    def count(self, census: Census) -> LabelCounts | None:
        counts = super().count(census)
        if counts and counts.unknown is not None and self.unknown_id < 0:
            return counts._replace(unknown=counts.unknown | census.holds(self.lacks))
        return counts

    def encode(self, texts: list[str]) -> list[list[int]]:
        try:
            return [each.ids for each in self._tokenizer.encode_batch(texts, add_special_tokens=False)]
        except Exception:  # a model with no unknown token raises on unknown text
            if len(texts) > 1:
                return [ids for text in texts for ids in self.encode([text])]
            return [[self.unknown_id]]


class CharacterTokens(Tokenizer):
    """This tokenizer has one id for each character, and matches a longer token whole."""

    def __init__(
        self, path: Path, tokens: list[str], absorbs_spaces: bool, upper_cases: bool = False
    ) -> None:
        super().__init__(path)
        self.upper_cases = upper_cases
        self._ids = {
            token: self.unknown_id if token in _NO_LABELS else i for i, token in enumerate(tokens) if token
        }
        if space := next((token for token in _SPACE_TOKENS if token in self._ids), None):
            self._ids[" "] = self._ids[space]
        self.tags = frozenset(filter(_SPECIAL.fullmatch, tokens))
        self.reserved = _reserved(self.tags, space)
        longest_first = sorted((token for token in self._ids if len(token) > 1), key=len, reverse=True)
        longer = "|".join(map(re.escape, longest_first))
        # A run of spaces is scanned once, from its start.
        before, after = (r"(?:(?<!\s)\s++)?", r"\s*") if absorbs_spaces else ("", "")
        self._token = re.compile(f"{before}({longer or '(?!)'}){after}|(.)", re.DOTALL)

    def encode(self, texts: list[str]) -> list[list[int]]:
        texts = [text.upper() for text in texts] if self.upper_cases else texts
        return [
            [self._ids.get(longer or single, self.unknown_id) for longer, single in self._token.findall(text)]
            for text in texts
        ]


class PieceList(Labels):
    """These subword pieces have no model, so they show which characters exist but not how text splits."""

    def __init__(self, path: Path, pieces: list[str], upper_cases: bool) -> None:
        self.path, self.upper_cases = str(path), upper_cases
        self.name = f"subwords in {path} (no model beside it)"
        self._characters = {" ", *itertools.chain.from_iterable(pieces)}
        self.restricts = "<0x80>" not in pieces
        self.tags = frozenset(filter(_SPECIAL.fullmatch, pieces))
        self.reserved = _reserved(self.tags, "▁")

    def lacks(self, character: str) -> bool:
        spelt = character.upper() if self.upper_cases else character
        return self.restricts and not self._characters.issuperset(spelt)

    def count(self, census: Census) -> None:
        return None


def tokenizer_in(folder: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / name for name in TOKENIZER_FILES)), None)


def load_tokenizer(path: Path, as_wenet: bool = False) -> Labels:
    """Loads a file, or the tokenizer in a model's folder."""
    if path.is_dir():
        if not (found := tokenizer_in(path)):
            raise UsageError(f"--tokenizer: {path} has none of {', '.join(TOKENIZER_FILES)}.")
        path = found
    if not path.is_file():
        raise UsageError(f"--tokenizer: there is no file called {path}.")
    if path.suffix == ".json":
        document = read_json(path)
        is_whole = isinstance(document.get("model"), dict)
        return TokenizerJson(path, document) if is_whole else _vocabulary(path, document)
    subwords = WeNetPieces if as_wenet else SentencePiece
    return _token_list(path, subwords) if path.suffix == ".txt" else subwords(path)


def _vocabulary(path: Path, vocabulary: dict[str, Any]) -> Labels:
    """Loads a vocab.json as Wav2Vec2CTCTokenizer applies it."""
    config = read_optional_json(path.with_name("tokenizer_config.json"))
    if isinstance(language := vocabulary.get(str(config.get("target_lang"))), dict):
        vocabulary = language
    if not vocabulary or not all(isinstance(index, int) for index in vocabulary.values()):
        raise UsageError(f"--tokenizer: {path} must map each token to an id.")
    if (merges := path.with_name("merges.txt")).exists():
        return TokenizerJson(path, _byte_level_bpe(vocabulary, _lines_of(merges), config))
    return CharacterTokens(path, list(vocabulary), True, upper_cases=bool(config.get("do_lower_case")))


def _byte_level_bpe(vocabulary: dict[str, int], merges: list[str], config: dict[str, Any]) -> dict[str, Any]:
    """Joins the files in which transformers 4 saves a tokenizer such as Whisper's into a tokenizer.json."""
    added, has_space = config.get("added_tokens_decoder"), bool(config.get("add_prefix_space"))
    merges = [each for each in merges if not each.startswith("#version")]
    return {
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": has_space, "trim_offsets": True},
        "added_tokens": [
            token | {"id": int(number)}
            for number, token in (added.items() if isinstance(added, dict) else ())
            if isinstance(token, dict) and number.isdecimal()
        ],
    }


def _lines_of(path: Path) -> list[str]:
    try:
        lines = path.read_bytes().decode("utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--tokenizer: cannot read {path} as UTF-8 text: {error}.") from None
    return [line.rstrip("\r") for line in lines if line.strip("\r")]


def _token_list(path: Path, subwords: type[SentencePiece]) -> Labels:
    """Loads a token list. WeNet and icefall write `symbol id` on each line, and ESPnet only the symbol."""
    lines = _lines_of(path)
    numbered = [re.fullmatch(r"(.+?)[ \t]+\d+", line) for line in lines]
    tokens = [match[1] for match in numbered if match] if all(numbered) else lines
    if not tokens:
        raise UsageError(f"--tokenizer: {path} lists no tokens.")
    if all(len(token) == 1 or _SPECIAL.fullmatch(token) for token in tokens):
        return CharacterTokens(path, tokens, absorbs_spaces=False)
    model = path.with_name("bpe.model")
    return subwords(model) if model.exists() else PieceList(path, tokens, subwords.upper_cases)
