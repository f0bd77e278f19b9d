"""The page and its requests. Audio is asked for by row, so that no request can name a file."""

import os
import traceback
from pathlib import Path
from typing import Any

import duckdb
import msgspec
import numpy as np
from flask import Flask, Response, g, render_template, request, send_file
from werkzeug.exceptions import HTTPException

from corpuslint.errors import CorpuslintError, UsageError, own_fault
from corpuslint.explorer import listing, pictures
from corpuslint.explorer.clips import Unplayable
from corpuslint.explorer.deciding import Outcome
from corpuslint.explorer.details import NoSuchRow, details, utterance_at
from corpuslint.explorer.guard import guard
from corpuslint.explorer.session import Opened, Replaced, Session
from corpuslint.explorer.view import COLUMN_OF, View, view_of

Answer = dict[str, Any]


class _Decision(msgspec.Struct, forbid_unknown_fields=True):
    """About one `row`, or else about all the rows of the view, of which the person saw the `total`."""

    action: str
    row: int | None = None
    total: int | None = None
    transcript: str | None = None
    rule: str | None = None
    note: str | None = None


def _view(opened: Opened) -> View:
    return view_of(request.args, opened.measures)


def _told(outcome: Outcome) -> Answer:
    return {
        "done": len(outcome.rows),
        "row": outcome.rows[0] if len(outcome.rows) == 1 else None,
        "ticket": outcome.ticket,
        "refused": len(outcome.refused),
        "reason": listing.shown(outcome.refused[min(outcome.refused)]) if outcome.refused else "",
    }


def _labelled(counts: list[tuple[str, int]]) -> list[tuple[str, str, int]]:
    return [(value, listing.shown(value), rows) for value, rows in counts]


def _add_reading(app: Flask, session: Session) -> None:
    @app.get("/")
    def page() -> str:
        return render_template("explorer.html", nonce=g.nonce)

    @app.get("/api/report")
    def overview() -> Answer:
        return listing.overview(session.current(), session.name)

    @app.get("/api/rows")
    def rows() -> Answer:
        opened = session.current(request.args.get("edition"))
        return listing.page(opened, _view(opened))

    @app.get("/api/facets")
    def facets() -> Answer:
        opened = session.current()
        found = opened.facets.of(_view(opened), opened.desk.decided().rows)
        return found | {"counts": {name: _labelled(each) for name, each in found["counts"].items()}}

    @app.get(f"/api/values/<any({','.join(COLUMN_OF)}):name>")
    def values(name: str) -> Answer:
        opened = session.current()
        view, selector = _view(opened), opened.selector
        among = selector.meeting(selector.filters(view, opened.desk.decided().rows), name)
        return {"counts": _labelled(opened.facets.commonest(name, view, among, request.args.get("part", "")))}

    @app.get("/api/rows/<int:row>")
    def one_row(row: int) -> Answer:
        return details(session.current(request.args.get("edition")), row)


def _add_listening(app: Flask, session: Session) -> None:
    def wav(row: int) -> Path:
        opened = session.current(request.args.get("edition"))
        return opened.clips.wav(utterance_at(opened, row))

    @app.get("/api/rows/<int:row>/audio.wav")
    def audio(row: int) -> Response:
        return send_file(wav(row), "audio/wav", etag=False)

    @app.get("/api/rows/<int:row>/waveform")
    def waveform(row: int) -> Answer:
        try:
            return pictures.waveform(wav(row))
        except Unplayable as error:  # usual in a corpus, so it is no failure of the request
            return {"unplayable": listing.shown(str(error))}

    @app.get("/api/rows/<int:row>/spectrogram.png")
    def spectrogram(row: int) -> Response:
        return Response(pictures.spectrogram(wav(row)), mimetype="image/png")


def _add_deciding(app: Flask, session: Session) -> None:
    @app.post("/api/decide")
    def decide() -> Answer:
        opened = session.current(request.args["edition"])
        wanted = msgspec.json.decode(request.get_data(), type=_Decision)
        rows: Any = [wanted.row]
        if wanted.row is None:
            decided = opened.desk.decided()
            rows = np.flatnonzero(listing.rows_in(opened, _view(opened), decided))
            if len(rows) != wanted.total:
                raise UsageError(
                    decided.problem or f"The filter now holds {len(rows):,} rows. Nothing was done."
                )
        cells = {"transcript": wanted.transcript, "rule": wanted.rule, "note": wanted.note}
        return _told(opened.desk.decide(rows, wanted.action, **cells))

    @app.post("/api/undo/<ticket>")
    def undo(ticket: str) -> Answer:
        return _told(session.current(request.args["edition"]).desk.undo(ticket))

    @app.post("/api/apply")
    def apply() -> Answer:
        session.apply(request.args["edition"])
        return listing.overview(session.current(), session.name)


def _failure(error: Exception) -> tuple[Answer | str, int] | tuple[str, int, dict[str, str]]:
    if isinstance(error, HTTPException):
        if not request.path.startswith("/api/"):
            return f"{error.description}\n", error.code or 400, {"Content-Type": "text/plain; charset=utf-8"}
        return {"error": error.description}, error.code or 400
    if isinstance(error, duckdb.Error | OSError):
        return {"error": listing.shown(f"The report cannot be read: {str(error).splitlines()[0]}")}, 503
    if not isinstance(error, CorpuslintError | msgspec.DecodeError):
        if os.environ.get("CORPUSLINT_DEBUG"):
            traceback.print_exception(error)
        return {"error": listing.shown(own_fault(error))}, 500
    status = {Replaced: 409, NoSuchRow: 404, Unplayable: 404}.get(type(error), 400)
    return {"error": listing.shown(str(error))}, status


def make_app(session: Session, token: str) -> Flask:
    app = Flask(__name__)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    guard(app, token)
    for add in (_add_reading, _add_listening, _add_deciding):
        add(app, session)
    app.register_error_handler(Exception, _failure)
    return app
