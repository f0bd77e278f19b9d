"""A manifest whose extra columns have every JSON type."""

from builders import clip, jsonl

TYPED = [
    {"votes": 3, "score": 0.5, "checked": True, "tags": ["a"], "meta": {"room": 1}, "odd": 1},
    {"votes": 0, "score": 2, "checked": False, "tags": [], "meta": {"mic": "x"}, "odd": "one", "late": "x"},
]


def typed_records():
    return jsonl(
        "m.jsonl", [{"audio": str(clip(f"{at}.wav")), "text": "yes"} | each for at, each in enumerate(TYPED)]
    )
