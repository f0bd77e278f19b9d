"""The rules, by family. They open no files.

Importing a family registers its rules. They run in this order, so that a rule can skip the rows
whose cause an earlier one has reported.
"""

import importlib

for _family in ("manifest", "kaldi", "audio", "signal", "encoding", "text", "fit", "corpus"):
    importlib.import_module(f"{__name__}.{_family}")
