import json
import re
from typing import Any

import click


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_pairs(value)) + " }"
    return "[" + ", ".join(map(_toml, value)) + "]" if isinstance(value, list | tuple) else json.dumps(value)


def _pairs(table: dict[str, Any]) -> list[str]:
    return [
        f"{key if re.fullmatch('[a-z0-9_-]+', key) else json.dumps(key)} = {_toml(value)}"
        for key, value in table.items()
    ]


@click.command("profiles")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the profiles, or print one resolved, as TOML."""
    from corpuslint.settings.builtin import profile_names
    from corpuslint.settings.profile import load_profile

    if name is None:
        click.echo("\n".join(f"{each:24} {load_profile(each).description}" for each in profile_names()))
        return
    document = load_profile(name).document
    lines = _pairs({key: value for key, value in document.items() if not isinstance(value, dict)})
    for key, table in document.items():
        if isinstance(table, dict) and table:
            lines += ["", f"[{key}]", *_pairs(table)]
    click.echo("\n".join(lines))
