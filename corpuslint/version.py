__version__ = "0.1.0"

# Of utterances.parquet, findings.parquet and summary.json.
FORMAT_VERSION = 1
# Of evidence/. Every earlier version must stay readable: see docs/architecture.md.
EVIDENCE_VERSION = 2
