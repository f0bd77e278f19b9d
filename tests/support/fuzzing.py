"""Seeded damage to audio files, matrices, wav.scp commands and Kaldi tables."""

import struct

import numpy as np

_NUMBERS = (0, 1, 2, 3, 7, 8, 255, 2**15, 2**16 - 1, 2**24, 2**31 - 1, 2**31, 2**32 - 8, 2**32 - 1, 2**63 - 1)
_MARKS = (
    b"RIFF data fmt\x20 ds64 OggS fLaC ID3\x03 TAG APETAGEX Xing VBRI moov mdat SSND \xff\xfb\x90 ] [ nan"
)


def corrupted(data, random):
    """Most edits fall near either end, where the sizes and counts are."""
    for _ in range(random.choice((1, 1, 2, 4, 12))):
        reach = random.choice((48, 48, 200, 1200, len(data) + 1))
        at = min(random.randrange(reach), len(data))
        at = len(data) - at if random.random() < 0.15 else at
        number = random.choice(_NUMBERS).to_bytes(8, "little")[: random.choice((1, 2, 4, 4, 8))]
        patch = random.choice((number, number[::-1], random.randbytes(1), random.choice(_MARKS.split(b" "))))
        match random.randrange(12):
            case 0:
                data = data[:at]
            case 1:
                data = data[:at] + patch + data[at:]
            case 2:
                data = data[:at] + data[random.randrange(len(data) + 1) :]
            case _:
                data = data[:at] + patch + data[at + len(patch) :]
    return data


MATRICES = [
    b"\0BFM " + struct.pack("<bibi", 4, 5, 4, 3) + np.ones(15, "<f4").tobytes(),
    b"\0BDM " + struct.pack("<bibi", 4, 2, 4, 3) + np.ones(6).tobytes(),
    b"\0BCM " + struct.pack("<ffii", 0, 1, 9, 2) + bytes(34),
    b"\0BCM2 " + struct.pack("<ffii", 0, 1, 3, 2) + bytes(12),
    b"\0BCM3 " + struct.pack("<ffii", 0, 1, 3, 2) + bytes(6),
    b" [\n 1 2 3\n 4 5e3 6 ]\n",
]

_COMMANDS = (
    "sox --vol 0.5 -t wav a.wav -r 8k -b 16 -c 1 -e signed -t wav - remix 1 trim 0.1 =0.9 speed 1.1 |",
    "sox -t raw -r 8000 -e signed -b 16 -c 2 a.wav -t wav - gain -n -3 downsample 2 rate 16000 vol 2 dB |",
    "ffmpeg -v 8 -i a.wav -ss 0.1 -t 0.5 -ar 8000 -ac 1 -map_channel 0.0.0 -acodec pcm_s16le -f wav - |",
    "flac -cds a.flac | sox --ignore-length -t wav - -t wav - channels 2 norm -1 |",
    "sph2pipe -f wav -p -c 1 -t 0:0.5 a.sph |",
    "cat 'a.wav' | wav-copy - - |",
    "wav-copy a.wav:0 - |",
)
_WORDS = [word for command in _COMMANDS for word in command.split()]
_VALUES = """0 -1 1 .5 1e-9 1e9 1e999 nan inf 999 -999 0.011 99.9 768000 1024 999999999 9:9:9 =0 = - --
    '' "a b" \\ ' , 1,2 1- : ² ٣ 1_0 a.wav:99999999999999 a.wav:44""".split()  # noqa: SIM905


def command(random):
    words = " ".join(random.choices(_COMMANDS, k=random.choice((1, 1, 1, 2)))).split()
    for _ in range(random.choice((1, 1, 2, 4))):
        at = random.randrange(len(words))
        if numbers := [at for at, word in enumerate(words) if word[-1].isdigit() and random.random() < 0.3]:
            words[random.choice(numbers)] = random.choice(_VALUES)
        else:
            words[at : at + random.randrange(2)] = [random.choice(random.choice((_WORDS, _VALUES)))]
    return " ".join(words)


TABLES = {
    "wav.scp": "r a.wav\ns sox a.wav -t wav - speed 0.9 |\n",
    "segments": "x-1 r 0 0.5\nx-2 r 0.5 -1\ny-1 s 0.25 1.0 0\n",
    "text": "x-1 yes\nx-2 no no\ny-1 so\n",
    "utt2spk": "x-1 x\nx-2 x\ny-1 y\n",
    "spk2utt": "x x-1 x-2\ny y-1\n",
    "utt2dur": "x-1 0.5\nx-2 0.5\ny-1 0.75\n",
    "reco2dur": "r 1\ns 1.11\n",
    "utt2num_frames": "x-1 48\nx-2 48\ny-1 73\n",
    "spk2gender": "x m\ny f\n",
    "reco2file_and_channel": "r r A\ns s B\n",
    "feats.scp": "x-1 f.ark:0[0:47]\nx-2 f.ark:0[25:72,0:2]\ny-1 f.ark:0\n",
    "cmvn.scp": "x c.ark:0\ny c.ark:0\n",
}
ARCHIVES = {
    "f.ark": b"\0BFM " + struct.pack("<bibi", 4, 73, 4, 3) + np.ones(219, "<f4").tobytes(),
    "c.ark": b"\0BDM " + struct.pack("<bibi", 4, 2, 4, 4) + np.ones(8).tobytes(),
}
_FIELDS = [
    *(value.encode() for value in _VALUES),
    b"",
    b"\0",
    b"\xff",
    b"\r",
    b"\t",
    b"\n",
    b"\x0b",
    b"|",
    b"r",
]
_FIELDS += [
    b"x-1",
    b"y",
    b"\xef\xbb\xbf",
    b"\xc2\xa0",
    b"9" * 30,
    b"1e18",
    b"1e300",
    b"f.ark:1[9:0]",
    b"f.ark[]",
]


def tables(random):
    """A data dir's files, of which some are absent and some have fields changed."""
    files = {name: text.encode() for name, text in TABLES.items() if random.random() < 0.9}
    for name in random.choices(
        list(files) + ["segments"] * 3 * ("segments" in files), k=random.choice((1, 2, 5))
    ):
        lines = [line.split(b" ") for line in files[name].split(b"\n")]
        fields = random.choice(lines[:-1] or lines)
        at = random.randrange(len(fields) + 1)
        fields[at : at + random.choice((0, 1, 1, 1, 9))] = [random.choice(_FIELDS)]
        files[name] = b"\n".join(map(b" ".join, lines)) if random.random() < 0.97 else b""
    return files
