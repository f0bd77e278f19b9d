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
        r"|silences|misc|emotions?|topics?|title|lemmas?|language|ipa|pos|ft[a-z]?|fte?|gls|lit|ge|gn|mb|ps|nt"
        r"|ref|segnum|mau|kan|mas"
    ),
    _WORDS: re.compile(r"words?|wd|wrd|tokens?|mots?"),
    _SENTENCES: re.compile(
        r"transcri.*|te?xt|tx|utt(erances?|s)?|sentences?|phrases?|ort(ho.*)?|speech|ipus?|trn|trs"
    ),
}
_WORD = re.compile(r"[A-Z]?[a-z]+(?![^\W\d_])|[^\W\d_]+")
_NO_ONE = re.compile(r"(?i)default|(tier|segments?|intervals?|annotations?|labels?|trans|main)[\W_]*\d*|\d*")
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
    ranked.sort(key=lambda each: (each[0], not any(" " in (cue.text or "") for cue in each[1].cues)))
    ranked.sort(key=lambda each: (each[0], each[1].parent is not None))
    best: dict[str | None, int] = {None: ranked[0][0]} if ranked else {}
    chosen: list[Tier] = []
    for rank, tier in ranked:
        rivals = (each for each in chosen if not _are_two_people(each, tier))
        if rank == best.setdefault(tier.participant, rank) and not any(_is_layer(tier, of) for of in rivals):
            chosen.append(tier)
    return [tier for tier in tiers if any(tier is each for each in chosen)]


def _are_two_people(one: Tier, other: Tier) -> bool:
    """They may speak at once. `Mary` and `Bell` may as well be two layers, but not `Mary - words`."""
    names = [tier.participant or (_rank(tier.name) != _UNKNOWN and speaker_of(tier)) for tier in (one, other)]
    is_stated = (one.participant and other.participant) or all(
        re.search(" - |@", t.name) for t in (one, other)
    )
    return bool(is_stated and all(names) and names[0] != names[1])


def _is_layer(tier: Tier, of: Tier) -> bool:
    """Tells whether two tiers describe the same speech, as a translation or its single words do."""
    if tier.parent is not None and tier.parent in (of.name, of.parent):
        return True
    fewer, more = sorted((_spans(tier), _spans(of)), key=len)
    if not len(fewer):
        return False
    starts, ends = (np.sort(more[:, side]) for side in (0, 1))
    if np.mean(_are_among(fewer[:, 0], starts) & _are_among(fewer[:, 1], ends)) > 0.5:
        return True
    both = np.concatenate([fewer, more])
    together = _covered(fewer) + _covered(more) - _covered(both)
    return together > _SHARED_TIME * max(_covered(fewer), _covered(more))


def _spans(tier: Tier) -> np.ndarray:
    return np.array([(cue.start, cue.end) for cue in tier.cues if cue.text and not cue.problem]).reshape(
        -1, 2
    )


def _are_among(times: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.searchsorted(others, times - _SAME_SECONDS) < np.searchsorted(others, times + _SAME_SECONDS)


def _covered(spans: np.ndarray) -> float:
    """Returns the seconds that lie in any of the spans."""
    starts, ends = np.sort(spans, axis=0).T
    return float(np.sum(ends - np.maximum(starts, [starts[0], *ends[:-1]])))
