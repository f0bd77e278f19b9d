"""Runs the cases in *.toml: see README.md."""

import contextlib
import functools
import tomllib
from pathlib import Path

import pytest
from builders import check, listed_rules
from case_inputs import Builder, needs_decoding, rows_of

pytestmark = pytest.mark.slow

KINDS = ("failing", "passing", "boundary")
ROW_KEYS = {"text", "repeat", "audio", "extension", "path", "seconds", "offset", "speaker", "input", "gives"}
ROW_KEYS |= {"keys"}
CASE_KEYS = ROW_KEYS | {
    "rows",
    "files",
    "inputs",
    "kaldi",
    "options",
    "alone",
    "file_gives",
    "also",
    "fix",
    "unsafe_fixes",
}
FILES = {
    path.stem: tomllib.loads(path.read_text("utf-8")) for path in sorted(Path(__file__).parent.glob("*.toml"))
}
CASES = {
    (rule, kind, name): case | {"options": file.get("options", {}) | case.get("options", {})}
    for rule, file in FILES.items()
    for kind in KINDS
    for name, case in file.get(kind, {}).items()
}


def companions(key):
    """A decoder is slow to start, so cases with audio and equal options share a run."""

    def shares(case):
        return needs_decoding(case) and not case.get("alone") and case["options"] == CASES[key]["options"]

    return tuple(other for other in CASES if shares(CASES[other])) if shares(CASES[key]) else (key,)


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """Gives a case's report, and its own rows and findings there."""

    @functools.cache
    def built(keys):
        folder, builder, inputs = tmp_path_factory.mktemp("cases"), Builder(), {}
        for number, key in enumerate(keys):
            own = Path(str(number) if len(keys) > 1 else "")
            (folder / own).mkdir(exist_ok=True)
            with contextlib.chdir(folder / own):
                inputs[key] = [str(own / name) for name in builder.build(CASES[key])]
        return folder, inputs

    @functools.cache
    def checked(keys, flag):
        (folder, inputs), case = built(keys), CASES[keys[0]]
        options = {"depth": "decode" if needs_decoding(case) else "manifest"} | case["options"]
        with contextlib.chdir(folder):
            given = [name for names in inputs.values() for name in names]
            return check(given, flag or "out", **options, **({flag: True} if flag else {}))

    def judged(key, flag=None):
        keys = companions(key)
        report, own = checked(keys, flag), built(keys)[1][key]
        rows, findings = report.utterances, report.findings
        inside = tuple(f"{name}/" for name in own)
        own = [name for name in report.summary["by_input"] if f"{name}/".startswith(inside)]
        about_it = findings.manifest.isin(own) | findings.manifest.isna()
        return report, rows[rows.manifest.isin(own)], findings[about_it]

    return judged


def verdict(rule, rows, findings):
    own = findings[(findings.rule == rule) & ~findings.fixed]
    by_row = [" ".join(own.severity[own.row == row]) or "nothing" for row in rows.row]
    return by_row, " ".join(sorted(set(own.severity[own.row.isna()]))) or "nothing"


def for_each_row(value, count):
    return value if isinstance(value, list) else [value] * max(count, 1)


def expected(case, count):
    gives = [row.get("gives", "nothing") for row in rows_of(case)] or case.get("gives", "nothing")
    return for_each_row(gives, count), case.get("file_gives", "nothing")


def test_every_rule_has_a_file_and_every_file_a_rule():
    assert set(FILES) == set(listed_rules())


@pytest.mark.parametrize("rule", FILES)
def test_a_file_has_each_kind_of_case(rule):
    assert FILES[rule].keys() - {"options"} == set(KINDS)
    for kind in KINDS:
        assert FILES[rule][kind], kind
        for name, case in FILES[rule][kind].items():
            assert case.keys() <= CASE_KEYS, name
            assert all(row.keys() <= ROW_KEYS | {"times", "sentence"} for row in case.get("rows", [])), name
            by_row, by_file = expected(case, 1)
            assert kind == "boundary" or ({*by_row, by_file} != {"nothing"}) == (kind == "failing"), name


@pytest.mark.parametrize("key", CASES, ids=lambda key: "/".join(key).replace(" ", "_"))
def test_case(key, judged):
    rule, case = key[0], CASES[key]
    _, rows, findings = judged(key)
    assert verdict(rule, rows, findings) == expected(case, len(rows))
    assert set(findings.rule) - {rule} == set(case.get("also", []))
    assert set(rows.row[~rows.kept]) == set(findings.row[findings.severity == "error"].dropna())

    # The unsafe fixes include the safe ones, so one run shows that neither changes anything.
    flags = (
        ["fix", "unsafe_fixes"] if "unsafe_fixes" in case else ["fix" if "fix" in case else "unsafe_fixes"]
    )
    for flag in flags:
        report, after, findings = judged(key, flag)
        result = case.get(flag)
        assert (findings.fixed & (findings.rule == rule)).any() == (result is not None), flag
        assert verdict(rule, after, findings) == expected(result or case, len(rows)), flag
        if not findings.fixed.any():
            assert after[["transcript", "audio"]].equals(rows[["transcript", "audio"]]), flag
        for column in set(result or ()) - {"gives", "clean"}:
            assert list(after[column]) == for_each_row(result[column], len(rows)), column
        for name, text in (result or {}).get("clean", {}).items():
            assert (report.directory / "clean" / name).read_text("utf-8") == text
