"""Corpora for the speed benchmarks: clips of 2 to 8 s, spliced from the sample speech."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
import soxr

SAMPLES = Path(__file__).resolve().parent.parent / "data" / "samples"
RATE = 16000
POOL = 6000
# Hard links are true duplicates. Their hashes are computed all the same.
LINKED = ("--ignore", "duplicate-audio,conflicting-transcripts")
_FILES_IN_FOLDER = 1000
_CHARACTERS_A_SECOND = 14


class Corpus:
    """`rows` distinct paths, hard-linked to `pool` distinct files. Built once, then found again."""

    def __init__(self, work: Path, rows: int, pool: int, extension: str = "wav", rate: int = RATE) -> None:
        self.rows, self._pool_size, self._extension, self._rate = rows, min(pool, rows), extension, rate
        self._pool = work / f"pool-{extension}-{rate}"
        self.folder = work / f"{extension}-{rows}-{self._pool_size}"
        self.csv, self.kaldi, self.paths = (
            self.folder / "train.csv",
            self.folder / "train",
            self.folder / "paths.txt",
        )
        self._seconds = np.random.default_rng(0).uniform(2, 8, self._pool_size)
        self.hours = float(np.resize(self._seconds, rows).sum()) / 3600
        if not self.paths.exists():
            self._build()

    def evict(self) -> None:
        evict(self.paths.read_text().splitlines())

    def _build(self) -> None:
        pool = self._fill_pool()
        sizes = [path.stat().st_size for path in pool]
        text = " ".join(
            np.random.default_rng(0).choice(
                (SAMPLES / "en/train.csv").read_text().lower().replace(",", " ").split()[3:], 400_000
            )
        )
        words = " ".join(word for word in text.split() if word.isalpha())
        self.kaldi.mkdir(parents=True, exist_ok=True)
        lines: dict[Path, list[str]] = {self.csv: ["wav_filename,wav_filesize,transcript"]}
        lines |= {self.kaldi / name: [] for name in ("text", "wav.scp", "utt2spk", "spk2utt")} | {
            self.paths: []
        }
        for row in range(self.rows):
            clip, speaker = row % len(pool), f"speaker{row // _FILES_IN_FOLDER:05}"
            name = f"{speaker}-{row:08}"
            relative = f"clips/{speaker}/{name}.{self._extension}"
            if row % _FILES_IN_FOLDER == 0:
                (self.folder / "clips" / speaker).mkdir(parents=True, exist_ok=True)
                lines[self.kaldi / "spk2utt"].append(speaker)
            if not os.path.exists(path := f"{self.folder}/{relative}"):
                os.link(pool[clip], path)
            start = row * 7919 % (len(words) - 200)
            transcript = words[start : start + int(self._seconds[clip] * _CHARACTERS_A_SECOND)].strip()
            lines[self.kaldi / "spk2utt"][-1] += f" {name}"
            lines[self.csv].append(f"{relative},{sizes[clip]},{transcript}")
            for table, value in (("text", transcript), ("wav.scp", path), ("utt2spk", speaker)):
                lines[self.kaldi / table].append(f"{name} {value}")
            lines[self.paths].append(path)
        for file, content in lines.items():
            file.write_text("\n".join(content) + "\n")

    def _fill_pool(self) -> list[Path]:
        speech = np.concatenate(
            [soundfile.read(path)[0] for path in sorted((SAMPLES / "ru/clips").glob("*.wav"))]
        )
        speech = soxr.resample(np.tile(speech, 2), RATE, self._rate)
        noise = np.random.default_rng(0).normal(0, 0.002, len(speech))
        self._pool.mkdir(parents=True, exist_ok=True)
        paths = [self._pool / f"{index:06}.{self._extension}" for index in range(self._pool_size)]
        for index, (path, seconds) in enumerate(zip(paths, self._seconds, strict=True)):
            if not path.exists():
                random, length = np.random.default_rng(index), int(seconds * self._rate)
                one, other = random.integers(0, len(speech) - length, 2)
                samples = speech[one : one + length] * random.uniform(0.3, 1) + noise[other : other + length]
                soundfile.write(path.with_stem("draft"), samples, self._rate)
                path.with_stem("draft").rename(path)
        return paths


def repeated(corpus: Corpus, rows: int) -> Path:
    """A CSV of that many distinct paths, which reach the corpus's clips through links to its folder."""
    folder = corpus.folder.with_name(f"{corpus.folder.name}-as-{rows}")
    if not (manifest := folder / "train.csv").exists():
        header, *lines = corpus.csv.read_text().splitlines(keepends=True)
        folder.mkdir(exist_ok=True)
        with (folder / "draft").open("w") as draft:
            draft.write(header)
            for number, start in enumerate(range(0, rows, len(lines))):
                (link := folder / f"{number:03}").unlink(missing_ok=True)
                link.symlink_to(corpus.folder)
                draft.writelines(f"{link.name}/{line}" for line in lines[: rows - start])
        (folder / "draft").rename(manifest)
    return manifest


def evict(paths: Iterable[str | Path]) -> None:
    """Drops these files' contents from the page cache."""
    os.sync()
    for path in paths:
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def warm(paths: Iterable[str | Path]) -> None:
    """Brings these files' contents into the page cache."""
    buffer = bytearray(1 << 20)
    for path in filter(os.path.isfile, paths):
        with open(path, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def long_recording(work: Path) -> Path:
    """A Kaldi dir of 5,000 segments, all in one FLAC file of 3 hours."""
    folder, count, hours = work / "segments", 5000, 3
    if not (folder / "wav.scp").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with soundfile.SoundFile(folder / "long.flac", "w", RATE, 1) as file:
            for minute in range(60 * hours):
                file.write(np.random.default_rng(minute).normal(0, 0.05, 60 * RATE))
        ids, step = [f"a-{index:04}" for index in range(count)], 3600 * hours / count
        (folder / "segments").write_text(
            "".join(f"{name} long {i * step:.2f} {(i + 1) * step:.2f}\n" for i, name in enumerate(ids))
        )
        (folder / "text").write_text("".join(f"{name} some words of speech\n" for name in ids))
        (folder / "utt2spk").write_text("".join(f"{name} a\n" for name in ids))
        (folder / "spk2utt").write_text(f"a {' '.join(ids)}\n")
        (folder / "wav.scp").write_text(f"long flac -cds {folder}/long.flac |\n")
    return folder
