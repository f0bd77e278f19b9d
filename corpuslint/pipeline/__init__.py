"""One module for each stage of a run, and the pipeline that orders them."""
