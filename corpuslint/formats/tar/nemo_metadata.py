"""The counts that a tarred dataset states beside its manifest, and making them true."""

import os
import re
from typing import Any

import yaml

from corpuslint.formats.reading import Input, Problems
from corpuslint.formats.textfile import MAX_RECORD_BYTES, TextFile
from corpuslint.storage import files

METADATA, SHARD_MANIFESTS = "metadata.yaml", "sharded_manifests"
_SHARD_MANIFEST = re.compile(r"manifest_([0-9]{1,9})\.json")


def _counts(text: str) -> dict[str, Any]:
    stated = yaml.safe_load(text)
    return stated["dataset_config"] | stated


def report_stale(input: Input, rows_by_shard: dict[str, int], problems: Problems) -> None:
    """Notes for the writer which of these files there are."""
    folder = os.path.dirname(input.path)
    if files.is_file(path := os.path.join(folder, METADATA)):
        text = files.read_range(path, 0, MAX_RECORD_BYTES).decode(errors="replace")
        input.dialect["metadata"] = text
        _report_metadata(text, input.shown(path), input, problems)
    names = files.listing(os.path.join(folder, SHARD_MANIFESTS))
    input.dialect["has_shard_manifests"] = bool(names)
    for found in filter(None, map(_SHARD_MANIFEST.fullmatch, names)):
        shown = input.shown(path := os.path.join(folder, SHARD_MANIFESTS, found[0]))
        blocks = TextFile(path, shown, "latin-1").blocks()  # any encoding will do for counting
        count = sum(bool(line.strip()) for block in blocks for line in block.texts.to_pylist())
        if count != (true := rows_by_shard.get(str(int(found[1])), 0)):
            message = f"It has {count:,} rows, and the whole manifest has {true:,} for that shard."
            problems.add("stale-metadata", message, file=shown, found=str(count), expected=str(true))


def _report_metadata(text: str, shown: str, input: Input, problems: Problems) -> None:
    try:
        stated = _counts(text)
    except (yaml.YAMLError, TypeError, KeyError, RecursionError, ValueError):
        return
    shards = input.dialect["shards"]
    counts = {"num_shards": {len(shards) + len(input.missing)}}
    if all(shard["is_sound"] for shard in shards) and not stated.get("is_concatenated_manifest"):
        counts["num_samples_per_shard"] = {shard["members"] for shard in shards}
    for key, true in counts.items():
        if isinstance(stated.get(key), int) and stated[key] not in true:
            message = f"It gives {key} as {stated[key]:,}, but that is {min(true):,}."
            problems.add(
                "stale-metadata", message, file=shown, found=str(stated[key]), expected=str(min(true))
            )


def with_counts(text: str, shards: int, members_in_each: int) -> str:
    """All else stays as it is, also the counts in its `history`."""
    before, *history = re.split(r"(?m)^(?=history:)", text, maxsplit=1)
    parts = [before, *re.split(r"(?m)(?<=\n)(?=\w)", "".join(history), maxsplit=1)]
    for key, value in (("num_shards", shards), ("num_samples_per_shard", members_in_each)):
        parts[::2] = [re.sub(rf"(?m)^( *{key}: *)[0-9]+", rf"\g<1>{value}", part) for part in parts[::2]]
    return "".join(parts)
