"""Which tiers of a TextGrid or an ELAN file hold what was said, and who said it."""

import re
from collections.abc import Sequence

import numpy as np

from corpuslint.formats.timed.cues import Tier

_SENTENCES, _UNKNOWN, _WORDS, _NO_TRANSCRIPT = range(4)
# By the words in a tier's name, with the abbreviations of Toolbox, FLEx, WebMAUS and SPPAS. The first wins.
_NAMES = {
    _NO_TRANSCRIPT: re.compile(
        r"phon(e?s?|em.*|etic.*|o)|syll?(ab.*|s)?|transla.*|traduc.*|übersetzung|перевод|gloss?(es)?|morph.*"
        r"|notes?|comment.*|remarks?|tones?|prosod.*|intonation|breaks|stress|gest.*|gaze|events?|noises?"
        r"|silences|misc|emotions?|topics?|title|lemmas?|laugh.*|ipa|pos|ft[a-z]?|fte?|gls|lit|ge|gn|mb|ps|nt"
        r"|ref|segnum|kan|mas"
    ),
    _WORDS: re.compile(r"words?|wd|wrd|tokens?|mots?"),
    _SENTENCES: re.compile(
        r"transcri.*|te?xt|tx|utt(erances?|s)?|sentences?|phrases?|ort(ho.*)?|speech|ipus?|trn|trs"
    ),
}
_WORD = re.compile(r"[A-Z]?[a-z]+(?![^\W\d_])|[^\W\d_]+")
_NO_ONE = re.compile(
    r"(?i)default|(tier|segments?|intervals?|annotations?|labels?|trans|main|mau)[\W_]*\d*|\d*|(?-i:[a-z]{2})"
)
_SAME_SECONDS = 0.02
_SHARED_TIME = 0.7


def _rank(name: str) -> int:
    words = [word.lower() for word in _WORD.findall(name)]
    return next((rank for rank, known in _NAMES.items() if any(map(known.fullmatch, words))), _UNKNOWN)


def speaker_of(tier: Tier) -> str | None:
    """Aligners and annotators name tiers after speakers: `Mary`, `Mary - words`, `tx@Mary`."""
    if tier.participant or "@" in tier.name:
        return tier.participant or tier.name.rpartition("@")[2]
    name = _WORD.sub(lambda word: word[0] if _rank(word[0]) == _UNKNOWN else "", tier.parent or tier.name)
    return None if _NO_ONE.fullmatch(name := name.strip(" -_.:()[]")) else name


def named_tiers(tiers: Sequence[Tier], wanted: str) -> list[Tier]:
    """`wanted` is a name, several with commas between them, or a word that the names share."""
    names = {name.strip().casefold() for name in (wanted, *wanted.split(","))}
    return (
        [tier for tier in tiers if tier.name == wanted]
        or [tier for tier in tiers if tier.name.strip().casefold() in names]
        or [tier for tier in tiers if names.intersection(map(str.casefold, _WORD.findall(tier.name)))]
    )


def spoken_tiers(tiers: Sequence[Tier]) -> list[Tier]:
    """Returns one tier for each speaker, as far as names and times tell."""
    ranked = [
        (rank, tier)
        for tier in tiers
        if any(cue.text for cue in tier.cues)
        and _NO_TRANSCRIPT not in (rank := _rank(tier.name), _rank(tier.kind))
    ]
    ranked.sort(key=lambda each: (each[0], *_signs_of_a_layer(each[1])))
    best: dict[str | None, int] = {None: ranked[0][0]} if ranked else {}
    chosen: list[tuple[Tier, np.ndarray]] = []
    for rank, tier in ranked:
        spans, person = _spans(tier), _person(tier)
        is_layer = any(
            (tier.parent is not None and tier.parent in (other.name, other.parent)) or _are_layers(spans, its)
            for other, its in chosen
            if not (person and _person(other) not in (None, person))
        )
        if rank == best.setdefault(tier.participant, rank) and not is_layer:
            chosen.append((tier, spans))
    return [tier for tier in tiers if any(tier is each for each, _ in chosen)]


def _signs_of_a_layer(tier: Tier) -> tuple[bool, bool, bool]:
    """Tells whether it has a parent, repeats a few labels such as speakers' names, and has single words."""
    texts = [cue.text for cue in tier.cues if cue.text]
    return tier.parent is not None, 2 * len(set(texts)) <= len(texts), not any(" " in text for text in texts)


def _person(tier: Tier) -> str | None:
    """`Mary` and `Bell` may be two layers of one voice, but `Mary - words` and `Bell - words` are not."""
    return speaker_of(tier) if tier.participant or re.search(" - |@", tier.name) else None


def _are_layers(one: np.ndarray, other: np.ndarray) -> bool:
    """Tells whether two tiers describe the same speech, as a translation or its single words do."""
    fewer, more = sorted((one, other), key=len)
    if not len(fewer):
        return False
    starts, ends = (np.sort(more[:, side]) for side in (0, 1))
    if np.mean(_are_among(fewer[:, 0], starts) & _are_among(fewer[:, 1], ends)) > 0.5:
        return True
    both = np.concatenate([fewer, more])
    together = _covered(fewer) + _covered(more) - _covered(both)
    return together > _SHARED_TIME * max(_covered(fewer), _covered(more))


def _spans(tier: Tier) -> np.ndarray:
    spans = [(cue.start, cue.end) for cue in tier.cues if cue.text and not cue.problem]
    return np.array(spans).reshape(-1, 2)


def _are_among(times: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.searchsorted(others, times - _SAME_SECONDS) < np.searchsorted(others, times + _SAME_SECONDS)


def _covered(spans: np.ndarray) -> float:
    """Returns the seconds that lie in any of the spans."""
    starts, ends = np.sort(spans, axis=0).T
    return float(np.sum(ends - np.maximum(starts, np.append(starts[0], ends[:-1]))))
