"""Copies whose loaders look for the audio in a folder of a fixed name beside them."""

import os

from corpuslint.formats.paths import relative_to
from corpuslint.formats.writing import Destination
from corpuslint.schema.arrays import Array, flat
from corpuslint.schema.urls import is_url


class LinkedFolder:
    """A link beside the copy to the folder of the input's audio, unless another copy there has made it."""

    def __init__(self, destination: Destination, name: str) -> None:
        link = destination.staged.with_name(name)
        self._root, self._target = destination.input.root, ""
        if is_url(self._root):
            return
        if not os.path.lexists(link):
            link.symlink_to(os.path.relpath(self._root, destination.final_folder))
        self._target = os.path.normpath(os.path.join(destination.final_folder, os.readlink(link)))

    def names(self, paths: Array) -> Array:
        """What follows the link's name. For a converted clip, that is a route back out of the folder."""
        return relative_to(flat(paths), self._target, self._root) if self._target else paths
