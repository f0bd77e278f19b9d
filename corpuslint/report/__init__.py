"""What is done with a finished run: what-ifs, comparisons, baselines, decisions and views."""
