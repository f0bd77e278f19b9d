"""The commands that cannot be interpreted, and so are left to a shell."""

import re
import shlex

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.paths import prefix_mappings
from corpuslint.schema.arrays import only, present
from corpuslint.schema.locations import COMMAND
from corpuslint.settings.options import Reading


def mapped_commands(commands: pa.Array, options: Reading) -> pa.Array:
    """`--map-path` for commands that were not interpreted: wherever a word starts with the old prefix."""
    for old, new in prefix_mappings(options, backslashes=False):
        if shlex.quote(new) == new:  # anything else might break the command's own quoting
            commands = pc.replace_substring_regex(commands, rf"""([\s'"=]){re.escape(old)}""", rf"\1{new}")
    return commands


def shell_locations(commands: pa.Array, root: str, prefix: str = "") -> dict[str, pa.Array]:
    """The location columns for the commands that are not null."""
    is_command = present(commands)
    return {
        f"{prefix}storage": only(is_command, pa.repeat(COMMAND, len(commands))),
        f"{prefix}address": pc.utf8_slice_codeunits(commands, 0, -1),  # without the |
        f"{prefix}address_root": only(is_command, pa.repeat(root, len(commands))),
    }
