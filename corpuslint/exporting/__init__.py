"""`export`: the kept rows of a report as one dataset. `run.py` has the steps in order."""
