"""The commands that help to set a trainer up: `alphabet`, `preflight` and `triage`."""
