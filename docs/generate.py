"""Writes the parts of the manual that derive from the code: the rule reference and the column tables.

Run it as `python docs/generate.py`. A test fails while a page is out of date.
"""

import re
from pathlib import Path

from corpuslint.engine.rule import built_in_rules
from corpuslint.outputs.schemas import UTTERANCE_COLUMNS
from corpuslint.report.views import reference
from corpuslint.schema.columns import Columns
from corpuslint.schema.findings import FINDING_COLUMNS

DOCS = Path(__file__).parent


def _with_table(page: str, name: str, columns: Columns) -> str:
    rows = [f"| `{column.name}` | {column.public_type} | {column.meaning} |" for column in columns]
    table = "\n".join(["| Column | Type | Meaning |", "|---|---|---|", *rows])
    return re.sub(rf"(<!-- generated: {name} -->\n)(\|.*\n)*", lambda match: f"{match[1]}{table}\n", page)


def pages() -> dict[Path, str]:
    report = (DOCS / "report.md").read_text("utf-8")
    report = _with_table(_with_table(report, "utterances", UTTERANCE_COLUMNS), "findings", FINDING_COLUMNS)
    return {DOCS / "report.md": report, DOCS / "rules.md": reference.markdown(built_in_rules().values())}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
