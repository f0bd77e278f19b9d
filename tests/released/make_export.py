"""Writes a corpus and its split export in the folder that is its argument. See README.md."""

import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))
from talkers import checked, crowd, export


def main(target):
    target.mkdir()  # a released export is never made again
    os.chdir(target)
    export(checked(all=crowd(10, seconds=0.125)), split="train=60,dev=20,test=20", seed=7)
    shutil.rmtree("out")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
