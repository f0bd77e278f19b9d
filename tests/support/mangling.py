"""Small manifests of every kind, and seeded ways to damage them."""

import json


def _lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


MANIFESTS = {
    "ds.csv": 'wav_filename,wav_filesize,transcript\na.wav,32044,yes\nb.wav,32044,"no,\nno"\nc.wav,1,so\n',
    "spans.csv": "id;path;start;end;duration;text;split\n1;a.wav;0;0,5;;a;train\n2;a.wav;0:00.5;1;1;b;dev\n",
    "train.tsv": 'client_id\tpath\tsentence\tup_votes\ns\ta.mp3\t"yes\t2\nt\tb.mp3\t"no ""so"""\t1\n',
    "ss-corpus-en.tsv": "client_id\taudio_file\tduration_ms\ttranscription\tsplit\ns\ta.wav\t999\ta\tdev\n",
    "metadata.csv": "file_name,other_file_name,transcription\na.wav,b.wav,yes\nb.wav,a.wav,no\n",
    "metadata.jsonl": _lines({"file_name": "a.wav", "text": "yes"}, {"file_name": "b.wav", "text": "no"}),
    "lj.txt": "a|Yes, 1.|yes one\nb|No.|no\n",
    "list.txt": "a.wav|s|EN|yes it is\nb.wav|t|EN|no it is not\n",
    "pairs.csv": "a.wav,yes, it is\nb.wav,no\n",
    "nemo.json": _lines(
        {"audio_filepath": "a.wav", "duration": 0.5, "offset": 0.25, "text": "yes"},
        {"audio_filepath": ["a.wav", "b.wav"], "duration": 1, "text_filepath": "a.txt"},
        {"audio_filename": "b.wav", "duration": None, "text": "no", "rttm_filepath": "a.txt"},
    ),
    "data.list": _lines(*({"key": key, "wav": "a.wav", "txt": "yes", "start": 0, "end": 1} for key in "ab")),
    "rows.jsonl": _lines(
        {"audio": {"path": "a.wav"}, "sentence": "yes", "sampling_rate": 16000, "id": 1},
        {"audio": {"path": "b.wav"}, "sentence": "no", "sampling_rate": 16000, "id": 2},
    ),
}
_PIECES = [
    *(bytes([each]) for each in b'",;|\t\n\r {}[]:\\/.-~#\0\x1a\xff\xe9'),
    *b'"" \r\n null NaN true [] {} -1 0 1e999 1e-999 99999999999999999999 \\ud800 \\u0000 ../ .wav'.split(
        b" "
    ),
    *b"start end offset duration text path split sep=; \xef\xbb\xbf \xe2\x80\xa8 \xd9\xa1".split(),
]


def mangled(data, random):
    for _ in range(random.choice((1, 1, 2, 3, 8))):
        start = random.randrange(len(data) + 1)
        end = start + random.choice((0, 0, 1, 3, 10))
        if random.random() < 0.4:  # a whole value
            while start and data[start - 1] not in b",;|\t\n:":
                start -= 1
            end = next((at for at in range(start, len(data)) if data[at] in b",;|\t\n}"), len(data))
        other = random.randrange(len(data) + 1)
        new = random.choice((b"", data[other : other + 40], *random.sample(_PIECES, 4)))
        data = data[:start] + new + data[end:]
    return data
