"""What corpuslint is compared with. Each runs as a process: `baselines.py NAME ARGUMENT WORKERS`."""

import io
import subprocess
import sys
from collections.abc import Callable, Iterable
from multiprocessing import Pool
from pathlib import Path


def read_bytes(path: str) -> int:
    with open(path, "rb", buffering=0) as file:
        return len(file.read())


def decode(path: str) -> int:
    import soundfile

    return len(soundfile.read(path, dtype="float32" if path.endswith(".mp3") else "int16")[0])


def convert(path: str) -> int:
    """Into the folder `sox`, beside the corpus."""
    target = Path(path).parents[3] / "sox" / Path(path).with_suffix(".wav").name
    subprocess.run(["sox", "-q", "-V1", path, "-r", "16000", "-c", "1", "-b", "16", target], check=True)
    return 1


def over_paths(work: Callable[[str], int], listing: str, workers: int) -> None:
    with Pool(workers) as pool:
        print(sum(pool.imap_unordered(work, Path(listing).read_text().splitlines(), chunksize=200)))


def lhotse(data_dir: str, workers: int) -> None:
    from lhotse import validate_recordings_and_supervisions
    from lhotse.kaldi import load_kaldi_data_dir

    rate = 48000 if "mp3" in Path(data_dir).parent.name else 16000
    recordings, supervisions, _ = load_kaldi_data_dir(data_dir, rate, num_jobs=workers)
    validate_recordings_and_supervisions(recordings, supervisions, read_data=True)


def decode_shard(path: str) -> int:
    """Streamed, which spares `datasets` the copy that it would first make in its cache."""
    import datasets
    import soundfile

    rows = datasets.load_dataset("parquet", data_files=path, split="train", streaming=True)
    return sum(len(soundfile.read(io.BytesIO(row["audio"]["bytes"]), dtype="float32")[0]) for row in rows)


def over_shards(work: Callable[[str], int], shards: Iterable[Path], workers: int) -> None:
    with Pool(workers) as pool:
        print(sum(pool.imap_unordered(work, map(str, shards))))


def decode_tar(path: str) -> int:
    import soundfile
    import webdataset

    samples = webdataset.WebDataset(path, shardshuffle=False)
    return sum(len(soundfile.read(io.BytesIO(sample["wav"]), dtype="float32")[0]) for sample in samples)


def split(manifest: Path) -> None:
    """What a user would write. It looks at no file, and knows of no leak but a speaker's."""
    import pandas as pd

    frame = pd.read_csv(manifest)
    speakers = frame["speaker"].drop_duplicates().sample(frac=1, random_state=0)
    lot = frame["speaker"].map(pd.Series(range(len(speakers)), speakers)) % 20
    for name, rows in (("train", lot > 1), ("dev", lot == 0), ("test", lot == 1)):
        frame[rows].to_csv(manifest.parents[1] / f"script-{name}.csv", index=False)


if __name__ == "__main__":
    name, argument, workers = sys.argv[1:]
    if name == "lhotse":
        lhotse(argument, int(workers))
    elif name == "split":
        split(Path(argument))
    elif name == "datasets":
        over_shards(decode_shard, Path(argument).rglob("*.parquet"), int(workers))
    elif name == "webdataset":
        over_shards(decode_tar, Path(argument).glob("*.tar"), int(workers))
    else:
        over_paths({"read": read_bytes, "decode": decode, "sox": convert}[name], argument, int(workers))
