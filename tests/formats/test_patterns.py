"""Globs mean one thing, on the command line and in a dataset's card."""

import glob

import pytest
from builders import put

from corpuslint.formats.patterns import matching, routes_matching

ROUTES = ["a.tar", "data/a-1.tar", "data/b-2.tar", "data/more/c.tar", "data/more/c.txt"]


@pytest.mark.parametrize(
    "pattern", ["*.tar", "*/*.tar", "**/*.tar", "data/**/c.*", "data/[!a]-?.tar", "data/**.tar", "da[ta/*"]
)
def test_a_glob_finds_what_the_standard_library_does(pattern):
    for route in ROUTES:
        put(route, "")
    expected = sorted(glob.glob(pattern, recursive=True))
    assert sorted(matching(pattern)) == routes_matching(pattern, ROUTES) == expected


def test_no_pattern_makes_the_search_backtrack():
    names = ["a" * 200, "a" * 200 + "b", "c d-#é/\udcff"]
    assert routes_matching("*a" * 40 + "*b", names) == [names[1]]
    assert routes_matching("c d-#?/*", names) == [names[2]]
    assert routes_matching("[z-a]*", names) == []
