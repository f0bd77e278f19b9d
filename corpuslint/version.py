__version__ = "0.3.0"

# Of utterances.parquet, findings.parquet and summary.json.
FORMAT_VERSION = 1
# Of evidence/. Every earlier version must stay readable: see docs/architecture.md.
EVIDENCE_VERSION = 2
# Of each record in the history of a file of decisions.
HISTORY_VERSION = 1
EXPORT_VERSION = 1  # of what a dataset's folder remembers of its split
