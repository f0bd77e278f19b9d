"""A finished run: `Report`, what-ifs, comparisons and views."""
