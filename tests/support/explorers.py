"""Asking a running explorer, as its page does."""

import contextlib
import http.client
import io
import json
from urllib.parse import parse_qs, urlencode, urlsplit

import soundfile


class Client:
    def __init__(self, url):
        self.url, self.port = url, urlsplit(url).port
        (self.token,) = parse_qs(urlsplit(url).query)["token"]
        self.edition = self.get("report")["edition"]

    def raw(self, target, body=None, **headers):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        ) as connection:
            connection.request("GET" if body is None else "POST", target, body, headers)
            response = connection.getresponse()
            answer = response.read()
            assert response.status < 500, answer
            return response.status, answer, response.headers

    def target(self, path, **query):
        return f"/api/{path}?{urlencode(query | {'token': self.token}, doseq=True)}"

    def get(self, path, **query):
        return json.loads(self.raw(self.target(path, **query))[1])

    def post(self, path, body=None, **query):
        return json.loads(self.raw(self.target(path, edition=self.edition, **query), json.dumps(body))[1])

    def rows(self, **query):
        """The numbers of all the rows of a view, page after page."""
        rows = []
        while page := self.get("rows", **query, **{"from": len(rows)})["rows"]:
            rows += [each["row"] for each in page]
        return rows

    def decide(self, row, action, **cells):
        seen = {"row": row, "stamp": self.get(f"rows/{row}").get("stamp", "")}
        return self.post("decide", seen | {"action": action, **cells})

    def decide_all(self, action, replace=False, **view):
        page = self.get("rows", **view)
        seen = {"stamp": page["stamp"], "replaces": page["digest"] if replace else None}
        return self.post("decide", seen | {"action": action}, **view)

    def undo(self):
        return self.post(f"undo/{self.get('report')['undo']['id']}")

    def samples(self, row):
        return soundfile.read(io.BytesIO(self.raw(self.target(f"rows/{row}/audio.wav"))[1]), dtype="int16")


@contextlib.contextmanager
def exploring(report, **options):
    explorer = report.explore(**options)
    try:
        yield Client(explorer.url)
    finally:
        explorer.stop()
