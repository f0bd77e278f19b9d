"""Where the relative paths of a Lhotse manifest start."""

import functools
import os

import pyarrow as pa

from corpuslint.formats.paths import mapped, resolved
from corpuslint.formats.reading import Input
from corpuslint.schema.urls import is_url
from corpuslint.settings.options import Reading

# Lhotse opens paths from the working directory. A recipe's lies some way above its data/manifests.
_ABOVE = ("..", "../..", "../../..", "../../../..")


def roots_for(input: Input) -> tuple[str, ...]:
    """Counted from the manifest's folder. A bucket may deny even a look at what lies above."""
    return ("",) if is_url(input.path) else (input.dialect["working_directory"], "", *_ABOVE)


def found_at(written: list[str], input: Input, options: Reading) -> list[str]:
    """Absolute paths for files such as noise and features, which need not share the root of the speech."""
    paths = mapped(pa.array(written, pa.string()), options)
    absolute, relative = resolved(paths, input.root)
    if is_url(input.root) or not relative.any():
        return absolute.to_pylist()
    roots = [os.path.realpath(os.path.join(os.path.dirname(input.path), each)) for each in roots_for(input)]

    @functools.cache
    def found(path: str, likeliest: str) -> str:
        if os.path.lexists(likeliest):
            return likeliest
        there = next((root for root in roots if os.path.lexists(os.path.join(root, path))), None)
        return resolved(pa.array([path]), there)[0][0].as_py() if there else likeliest

    rows = zip(paths.to_pylist(), absolute.to_pylist(), relative, strict=True)
    return [found(path, likeliest) if is_relative else likeliest for path, likeliest, is_relative in rows]
