"""Datasets in Parquet and Arrow files, built so that the right answer is known."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from builders import encoded, noise, put


def wav(number, rate=16000):
    """Its length tells its number."""
    return encoded(noise(8000 + number, seed=number), rate)


def utterances(numbers, empty=(), **columns):
    """The rows in `empty` have no text, which drops them."""
    return pa.table(
        {
            "id": [f"u{number}" for number in numbers],
            "audio": [{"bytes": wav(number), "path": f"u{number}.wav"} for number in numbers],
            "text": ["" if number in empty else "yes" for number in numbers],
        }
        | columns
    )


def shard(path, table, rows_in_group=None, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if str(path).endswith(".parquet"):
        pq.write_table(table, path, row_group_size=rows_in_group, **options)
    else:
        start = pa.ipc.new_file if options.pop("is_file", False) else pa.ipc.new_stream
        with start(str(path), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
            writer.write_table(table, rows_in_group)
    return Path(path)


def stored(path):
    data = Path(path).read_bytes()
    if data.startswith(b"PAR1"):
        return pq.read_table(pa.BufferReader(data))
    return (pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream)(data).read_all()


def card(folder, body="# A corpus\n", **header):
    return put(f"{folder}/README.md", f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n{body}")


def header_of(folder):
    return yaml.safe_load(Path(folder, "README.md").read_text("utf-8").split("---\n")[1])


def sizes(config="default", **rows):
    splits = [{"name": name, "num_bytes": 1, "num_examples": count} for name, count in rows.items()]
    return {"config_name": config, "splits": splits, "download_size": 1, "dataset_size": 1}


def config(name="default", **paths):
    return {
        "config_name": name,
        "data_files": [{"split": split, "path": path} for split, path in paths.items()],
    }


def two_languages(folder="set"):
    """`all` shares the files of the others. English loses a shard, and German its test split."""
    shard(f"{folder}/en/train-00000-of-00003.parquet", utterances([0, 1]))
    shard(f"{folder}/en/train-00001-of-00003.parquet", utterances([2], empty=[2]))
    shard(f"{folder}/en/train-00002-of-00003.parquet", utterances([3, 4], empty=[3]))
    shard(f"{folder}/en/test-00000-of-00001.parquet", utterances([5]))
    shard(f"{folder}/de/train-00000-of-00001.parquet", utterances([6]))
    shard(f"{folder}/de/test-00000-of-00001.parquet", utterances([7], empty=[7]))
    shard(f"{folder}/words/train.parquet", pa.table({"word": ["a", "b"]}))
    english = [f"en/train-0000{number}-of-00003.parquet" for number in range(3)]
    configs = [
        config("en", train=english, test="en/test-*"),
        config("de", train="de/train-*", test="de/test-*"),
        config("all", train="??/train-*"),
        config("words", train="words/*"),
    ]
    infos = [
        sizes("en", train=5, test=1),
        sizes("de", train=1, test=1),
        sizes("all", train=6),
        sizes("words", train=2),
    ]
    card(folder, license="cc0-1.0", configs=configs, dataset_info=infos)


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())
