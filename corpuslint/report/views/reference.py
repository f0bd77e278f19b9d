"""The rules as a list, as one explanation, and as the reference page."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator

from corpuslint.engine.rule import FAMILIES, Rule

_WIDTH = 100
_CODE = re.compile(
    r"(?<![`\w])(--depth listen|--normalize punctuation|--[a-z-]+(?: [a-z]+-[a-z-]+(?:=N)?)?"
    r"|</?[a-z]+>|&amp;|\[replacements\]|keep_default_na=False)"
)
_PREFACE = """# Rules

`docs/generate.py` writes this page from the rules' docstrings, so edit those instead.

An **error** on a row drops it, unless a fix repairs it, and a **warning** keeps it. A rule whose severity is
**by profile** gives an error where the profile's trainer would fail on the row or silently misuse it. Under
other profiles it gives a warning, or nothing. For a few such rules the row decides instead, as their
entries say.

`--select`, `--ignore` and `--drop` take the names of rules and of families, which are the headings below.
`--threshold RULE=VALUE` sets a threshold. A row that no manifest could hold, such as a malformed one, is
reported even if its rule is ignored.
"""


def _families(rules: Iterable[Rule]) -> Iterator[tuple[str, Iterator[Rule]]]:
    return itertools.groupby(
        sorted(rules, key=lambda rule: FAMILIES[rule.family].position), key=lambda rule: rule.family
    )


def _facts(rule: Rule) -> str:
    return f"Severity: {rule.severity}." + (
        f" Threshold: {rule.threshold:g}." if rule.threshold is not None else ""
    )


def listing(rules: Iterable[Rule]) -> str:
    return "\n\n".join(
        "\n".join([family, *(f"  {rule.name:24} {rule.severity:11} {rule.summary}" for rule in members)])
        for family, members in _families(rules)
    )


def explanation(rule: Rule) -> str:
    paragraphs = (f"{rule.name} ({rule.family}). {_facts(rule)}", rule.summary, rule.explanation, rule.remedy)
    return "\n\n".join(
        textwrap.fill(paragraph, _WIDTH, break_on_hyphens=False) for paragraph in paragraphs if paragraph
    )


def markdown(rules: Iterable[Rule]) -> str:
    blocks = [_PREFACE.rstrip()]
    for family, members in _families(rules):
        blocks.append(f"## {family}")
        for rule in members:
            texts = (f"**{rule.summary}** {_facts(rule)}", rule.explanation, f"What to do: {rule.remedy}")
            blocks += [f"### {rule.name}", *(_CODE.sub(r"`\1`", text) for text in texts)]
    return "\n\n".join(blocks) + "\n"
