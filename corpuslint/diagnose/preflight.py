"""Checking a DeepSpeech or Coqui command, and the data that it names, without running it."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from corpuslint.api.check import check
from corpuslint.api.report import Report
from corpuslint.diagnose.command import Command, Remark
from corpuslint.errors import UsageError
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.settings.config import resolve_options
from corpuslint.settings.options import Options

_FILE_FLAGS = ("train_files", "dev_files", "test_files", "metrics_files")
_DEFAULT_ALPHABET = "data/alphabet.txt"


class Preflight(NamedTuple):
    release: str
    why: str
    remarks: list[Remark]
    options: Options
    report: Report | None
    command: list[str] | None

    @property
    def exit_status(self) -> int:
        failing = {"never": (), "error": (ERROR,), "warning": (ERROR, WARNING)}[self.options.outcome.fail_on]
        by_data = self.report.summary["exit_status"] if self.report else 0
        return int(by_data or any(remark.severity in failing for remark in self.remarks))


def preflight(words: list[str], given: dict[str, Any]) -> Preflight:
    command = Command(words, given.get("profile"))
    named = {flag: _listed_files(command, flag) for flag in _FILE_FLAGS if command.value(flag)}
    if not named:
        raise UsageError(
            "The command names no --train_files, --dev_files or --test_files. Put it after `--`, as you would"
            " run it."
        )
    usable = {
        flag: [path for path in paths if _is_checkable(command, flag, path)] for flag, paths in named.items()
    }
    derived = _roles(command, usable) | _front_end(command) | _labels(command)
    _check_scorer(command)
    if given.keys() & {"alphabet", "bytes", "tokenizer"}:
        derived = {name: value for name, value in derived.items() if name not in ("alphabet", "bytes")}
    if given.get("profile") == command.release.profile:
        given = given | {"profile": derived["profile"]}
    options = resolve_options(derived | given, as_flags=True)
    report = check(**derived | given) if options.reading.train or options.reading.held_out else None
    clean = None
    if report:
        by_path = {os.path.realpath(path): entry for path, entry in report.summary["by_input"].items()}
        entries = {
            flag: [by_path.get(os.path.realpath(path)) for path in paths] for flag, paths in usable.items()
        }
        # --train and --held-out may have taken the place of the command's own files.
        checked = {flag: own for flag, own in entries.items() if all(own)}
        command.remarks += [*_batch_remarks(command, checked), *_decision_remarks(report.summary)]
        has_copies = not options.outcome.no_clean and options.reading.to in (None, "deepspeech")
        if has_copies and checked == entries:
            clean = _pointed_at_copies(command, named, by_path, options.running.output)
    return Preflight(command.release.name, command.why, command.remarks, options, report, clean)


def _decision_remarks(summary: dict[str, Any]) -> Iterator[Remark]:
    """Warns that the command as given would still meet the errors that decisions settle for `check`."""
    if (decided := summary["decisions"]) and (decided["drop"] or decided["edit"]):
        yield Remark(
            ERROR if decided["settled_errors"] > decided["drop"] else WARNING,
            f"The decisions in {decided['file']} drop or edit rows in the clean manifests alone. The"
            " command's own still have those rows as they were.",
        )


def _listed_files(command: Command, flag: str) -> list[str]:
    values = command.flags[flag].values
    if command.release.is_coqui and any("," in value and not os.path.exists(value) for value in values):
        command.error(f"Coqui takes the files of --{flag} as separate arguments, not joined by commas.")
    elif command.release.is_coqui:
        return values
    paths = [path for value in values for path in value.split(",")]
    if "" in paths or any(path != path.strip() for path in paths):
        command.error(
            f"--{flag} has a trailing comma or a space beside one, which the trainer takes for part of a"
            " file name."
        )
    return [path.strip() for path in paths if path.strip()]


def _exists(command: Command, flag: str, path: str) -> bool:
    if not os.path.isfile(path):
        tilde = " The trainer does not expand ~." if path.startswith("~") else ""
        command.error(f"--{flag}: {path} does not exist.{tilde}")
    return os.path.isfile(path)


def _is_checkable(command: Command, flag: str, path: str) -> bool:
    if not _exists(command, flag, path):
        return False
    if path.lower().endswith((".sdb", ".tar")):
        command.warn(f"--{flag}: {path} is not a CSV manifest, and was not checked.")
        return False
    if not path.lower().endswith(".csv"):
        command.error(f"--{flag}: the trainer takes only names that end in .csv or .sdb, not {path}.")
    return True


def _roles(command: Command, files: dict[str, list[str]]) -> dict[str, Any]:
    train = files.get("train_files", [])
    trained_on = set(map(os.path.realpath, train))
    held_out = []
    for flag, paths in files.items():
        for path in paths if flag != "train_files" else ():
            if os.path.realpath(path) not in trained_on:
                held_out.append(path)
            elif flag != "metrics_files":
                command.error(
                    f"{path} is in both --train_files and --{flag}, so the score on it means nothing."
                )
    return {"train": train, "held_out": held_out}


def _front_end(command: Command) -> dict[str, Any]:
    rate = command.number("audio_sample_rate", 16000)
    frames = {}
    for flag, key, default in (("feature_win_len", "window_ms", 32), ("feature_win_step", "hop_ms", 20)):
        frames[key] = command.number(flag, default)
        if frames[key] * rate % 1000:
            samples = frames[key] * rate / 1000
            message = (
                f"--{flag} {frames[key]} at {rate} Hz is {samples:g} samples, not a whole number, so the"
                " trainer refuses to start."
            )
            command.error(f"{message} Change it, or resample to 16000 Hz.")
    profile: dict[str, Any] = {"extends": command.release.profile, "frames": frames}
    if command.release.is_coqui and not command.is_on("normalize_sample_rate", default=True):
        profile["audio"] = {"resample": "never"}
    return {"sample_rate": rate, "profile": profile}


def _labels(command: Command) -> dict[str, Any]:
    release = command.release
    bytes_flag = next((flag for flag in ("utf8", "bytes_output_mode") if command.is_on(flag)), None)
    alphabet = command.value("alphabet_config_path", "" if release.is_coqui else _DEFAULT_ALPHABET)
    if alphabet and "alphabet_config_path" not in command.flags and not os.path.isfile(alphabet):
        command.warn(f"There is no --alphabet_config_path, and its default, {alphabet}, does not exist here.")
        alphabet = ""
    elif alphabet and not _exists(command, "alphabet_config_path", alphabet):
        alphabet = ""  # DeepSpeech wants it even in bytes mode
    if not bytes_flag:
        return {"alphabet": alphabet} if alphabet else {}
    message = (
        f"--{bytes_flag} is bytes mode: the labels are UTF-8 bytes and the alphabet is ignored. It has"
        " nothing to do with file encoding. A Cyrillic letter is then two labels, so its clip needs twice"
        " the frames."
    )
    stated = "alphabet_config_path" in command.flags
    command.remarks.append(Remark(WARNING if stated else "note", message))
    if stated and release.is_coqui:
        command.error(f"Coqui refuses --{bytes_flag} together with --alphabet_config_path. Drop one.")
    return {"bytes": True}


def _check_scorer(command: Command) -> None:
    for flag in ("scorer_path", "scorer"):
        if path := command.value(flag):
            _exists(command, flag, path)


def _batch_remarks(command: Command, entries: dict[str, list[Any]]) -> Iterator[Remark]:
    """Warns of too few rows: an incomplete batch is dropped in training, and by 0.7.0 in dev and test."""
    for split in ("train", "dev", "test") if command.release.version == "0.7" else ("train",):
        size, limit = command.number(f"{split}_batch_size", 1), command.number(f"limit_{split}", 0)
        counts = [entry["kept"]["utterances"] for entry in entries.get(f"{split}_files", [])]
        for rows in [sum(counts)] if split == "train" and counts else counts:
            if (rows := min(rows, limit or rows)) < size:
                effect = (
                    "training would take no steps and report a loss of 0"
                    if split == "train"
                    else "0.7.0 would score nothing"
                )
                message = (
                    f"--{split}_files has {rows:,} usable rows, fewer than one batch (--{split}_batch_size"
                    f" {size}), so {effect}."
                )
                yield Remark(ERROR if split == "train" else WARNING, message)


def _pointed_at_copies(
    command: Command, named: dict[str, list[str]], by_path: dict[str, Any], output: str
) -> list[str]:
    def copy_of(path: str) -> str:
        entry = by_path.get(os.path.realpath(path))
        return os.path.join(output, entry["clean"]) if entry and entry["clean"] else path

    copies = {flag: list(map(copy_of, paths)) for flag, paths in named.items()}
    if command.release.is_coqui:
        return command.with_values(copies)
    if "," in output:
        command.error(f"The trainer would split {output} at its comma. Choose another --output.")
    return command.with_values({flag: [",".join(paths)] for flag, paths in copies.items()})
