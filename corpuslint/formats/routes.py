"""The files below a corpus folder. A route is a path from that folder."""

import re

from corpuslint.storage import files

# The output dir may lie inside the corpus, or be its folder.
_MARK_OF_A_REPORT = re.compile(r"(.*/|)evidence/(?:outputs|run)\.json", re.DOTALL)
_OF_A_REPORT = (
    "clean/",
    "evidence/",
    "utterances.parquet",
    "findings.parquet",
    "report.html",
    "rejected.csv",
    "summary.json",
)
# A run that did not finish leaves only its converted audio.
_CONVERTED = re.compile(r"(^|/)audio/([0-9a-f]{2})/[^/]*-\2[0-9a-f]{14}\.wav$")


def routes_in(folder: str) -> list[str]:
    """Returns the routes of all files but those that corpuslint wrote there."""
    routes = list(files.walk(folder))
    reports = {found[1] for found in map(_MARK_OF_A_REPORT.fullmatch, routes) if found}
    ours = tuple(report + name for report in reports for name in _OF_A_REPORT)
    return [route for route in routes if not route.startswith(ours) and not _CONVERTED.search(route)]
