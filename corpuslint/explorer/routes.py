"""The page, its requests and who may make them. Audio is asked for by row, so no request can name a file."""

import os
import re
import secrets
import traceback
from pathlib import Path
from typing import Any

import duckdb
import msgspec
import numpy as np
from flask import Blueprint, Flask, Response, abort, g, render_template, request, send_file
from werkzeug.exceptions import HTTPException

from corpuslint.decisions.history import RESTORE, WITHDRAW
from corpuslint.decisions.updating import Outcome, Outdated
from corpuslint.errors import CorpuslintError, UsageError, own_fault
from corpuslint.explorer import changes, listing
from corpuslint.explorer.clips import Unplayable
from corpuslint.explorer.details import NoSuchRow, details, row_with, utterance_at
from corpuslint.explorer.selection import COLUMN_OF, View, view_of
from corpuslint.explorer.session import Opened, Replaced, Session
from corpuslint.explorer.text import shown
from corpuslint.report import views
from corpuslint.report.review import Review, Seen
from corpuslint.report.views import pictures

# Any port, since a tunnel may end at another one. Any other name may be a stranger's, rebound to us.
_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self';"
    " media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_BANDS, _COLUMNS, _ZOOMED_COLUMNS = 256, 1000, 8000
_SHARED = Blueprint("shared", views.__name__, "templates/shared", "/static/shared")
_OPEN_TO_ALL = ("static", "shared.static")
Answer = dict[str, Any]


def guard(app: Flask, token: str) -> None:
    """Admits only our own page. The token is no cookie, as a browser sends those to every port of a host."""

    @app.before_request
    def admit() -> None:
        g.nonce = secrets.token_hex(16)  # for the one style sheet that wavesurfer writes
        host = request.headers.get("Host", "")
        if not _OWN_HOST.fullmatch(host):
            abort(403, "The explorer answers only as localhost or 127.0.0.1.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "The explorer answers only its own page.")
        given = request.args.get("token", "")
        if request.endpoint not in _OPEN_TO_ALL and not secrets.compare_digest(
            given.encode(), token.encode()
        ):
            abort(403, "The token is missing or wrong. Open the whole URL that corpuslint explore printed.")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS | {"Content-Security-Policy": _POLICY.format(nonce=g.nonce)})
        return response


class _Decision(msgspec.Struct, forbid_unknown_fields=True):
    """A decision is about one `row`, or else the whole view. `stamp` is that of what the person saw."""

    action: str
    stamp: str
    row: int | None = None
    replaces: str | None = None  # the digest of the decisions, if those of a view's rows may be replaced
    change: str | None = None  # that took away what is to be restored
    transcript: str | None = None
    rule: str | None = None
    note: str | None = None


def _view(opened: Opened) -> View:
    return view_of(request.args, opened.measures)


def _tab() -> changes.Tab:
    query = request.args
    return changes.Tab(query.get("tab", "")[:32], query.get("since", type=int), query.getlist("passed"))


def _overview(session: Session) -> Answer:
    return listing.overview(session.current(), session.name, session.caution, _tab())


def _told(outcome: Outcome) -> Answer:
    return {
        "done": len(outcome.rows),
        "row": outcome.rows[0] if len(outcome.rows) == 1 else None,
        "leftAlone": outcome.left_alone,
        "refused": len(outcome.refused),
        "reason": shown(outcome.refused[min(outcome.refused)]) if outcome.refused else "",
    }


def _labelled(counts: list[tuple[str, int]]) -> list[tuple[str, str, int]]:
    return [(value, shown(value), rows) for value, rows in counts]


def _add_reading(app: Flask, session: Session) -> None:
    @app.get("/")
    def page() -> str:
        return render_template("explorer.html", nonce=g.nonce)

    @app.get("/api/report")
    def overview() -> Answer:
        return _overview(session)

    @app.get("/api/rows")
    def rows() -> Answer:
        opened = session.current(request.args.get("edition"))
        return listing.page(opened, _view(opened))

    @app.get("/api/facets")
    def facets() -> Answer:
        opened = session.current()
        found = opened.facets.of(_view(opened), opened.desk.decided())
        return found | {"counts": {name: _labelled(each) for name, each in found["counts"].items()}}

    @app.get(f"/api/values/<any({','.join(COLUMN_OF)}):name>")
    def values(name: str) -> Answer:
        opened = session.current()
        view, selector = _view(opened), opened.selector
        among = selector.meeting(selector.filters(view, opened.desk.decided()), name)
        return {"counts": _labelled(opened.facets.commonest(name, view, among, request.args.get("part", "")))}

    @app.get("/api/find")
    def find() -> Answer:
        return {"row": row_with(session.current(request.args.get("edition")), request.args["key"])}

    @app.get("/api/rows/<int:row>")
    def one_row(row: int) -> Answer:
        return details(session.current(request.args.get("edition")), row)


def _add_listening(app: Flask, session: Session) -> None:
    def wav(row: int) -> Path:
        opened = session.current(request.args.get("edition"))
        return opened.clips.wav(utterance_at(opened, row))

    def columns() -> int:
        return _ZOOMED_COLUMNS if "zoomed" in request.args else _COLUMNS

    @app.get("/api/rows/<int:row>/audio.wav")
    def audio(row: int) -> Response:
        return send_file(wav(row), "audio/wav", etag=False)

    @app.get("/api/rows/<int:row>/waveform")
    def waveform(row: int) -> Answer:
        opened = session.current(request.args.get("edition"))
        utterance = utterance_at(opened, row)
        change = opened.clips.change_in(utterance)
        try:
            samples, rate = pictures.samples_in(opened.clips.wav(utterance))
            peaks = pictures.peaks(samples, columns())
            return {"seconds": len(samples) / rate, "rate": rate, "peaks": peaks, "caution": shown(change)}
        except Unplayable as error:  # usual in a corpus, so it is no failure of the request
            return {"unplayable": shown(str(error)), "caution": shown(change)}

    @app.get("/api/rows/<int:row>/spectrogram.png")
    def spectrogram(row: int) -> Response:
        image = pictures.spectrogram_png(*pictures.samples_in(wav(row)), (_BANDS, columns()))
        return Response(image, mimetype="image/png")


def _decided_row(opened: Opened, row: int, wanted: _Decision) -> Answer:
    review, seen = opened.desk.review, Seen(row=wanted.stamp, tab=_tab().name)
    if wanted.action == RESTORE:
        outcome = review.restore(row, wanted.change or "", seen)
    else:
        outcome = _recorded(review, [row], wanted, seen, replace=True)
    left = opened.desk.standing(row)[1].findings or []
    return _told(outcome) | {"left": list({f.rule: f.acceptable for f in left if not f.is_settled}.items())}


def _decided_view(opened: Opened, wanted: _Decision) -> Answer:
    review, decided = opened.desk.review, opened.desk.decided()
    rows = listing.rows_in(opened, _view(opened), decided)
    if decided.problem:
        raise UsageError(decided.problem)
    if listing.stamp_of(rows) != wanted.stamp:
        raise Outdated(
            f"The filter now holds other rows, {np.count_nonzero(rows):,} in all. Nothing was done."
        )
    if wanted.action == WITHDRAW and wanted.replaces is None:
        raise UsageError("Clearing removes decisions, so it must be allowed to replace them.")
    seen = Seen(digest=wanted.replaces, tab=_tab().name)
    return _told(_recorded(review, np.flatnonzero(rows).tolist(), wanted, seen, wanted.replaces is not None))


def _recorded(review: Review, rows: list[int], wanted: _Decision, seen: Seen, replace: bool) -> Outcome:
    if wanted.action == WITHDRAW:
        return review.withdraw(rows, seen)
    cells = {"transcript": wanted.transcript, "rule": wanted.rule, "note": wanted.note}
    return review.record(rows, wanted.action, **cells, replace=replace, seen=seen)


def _add_deciding(app: Flask, session: Session) -> None:
    def current() -> Opened:
        return session.current(request.args["edition"])

    @app.post("/api/decide")
    def decide() -> Answer:
        opened, wanted = current(), msgspec.json.decode(request.get_data(), type=_Decision)
        return (
            _decided_view(opened, wanted) if wanted.row is None else _decided_row(opened, wanted.row, wanted)
        )

    @app.get("/api/changes")
    def history() -> Answer:
        recorder = session.current().desk.review.recorder
        with recorder.lock:
            return {"changes": changes.listed(recorder.timeline())}

    @app.post("/api/undo/<change>")
    def undo(change: str) -> Answer:
        return _told(current().desk.review.recorder.undo(change, _tab().name))

    @app.post("/api/erased/<any(restore,decline):answer>")
    def answer_offer(answer: str) -> Answer:
        recorder = current().desk.review.recorder
        return _told(recorder.answer_offer(request.args["digest"], answer == RESTORE, _tab().name))

    @app.post("/api/apply")
    def apply() -> Answer:
        session.apply(request.args["edition"])
        return _overview(session)


def _failure(error: Exception) -> tuple[Answer | str, int] | tuple[str, int, dict[str, str]]:
    if isinstance(error, HTTPException):
        if not request.path.startswith("/api/"):
            return f"{error.description}\n", error.code or 400, {"Content-Type": "text/plain; charset=utf-8"}
        return {"error": error.description}, error.code or 400
    if isinstance(error, duckdb.Error | OSError):
        return {"error": shown(f"The report cannot be read: {str(error).splitlines()[0]}")}, 503
    if not isinstance(error, CorpuslintError | msgspec.DecodeError):
        if os.environ.get("CORPUSLINT_DEBUG"):
            traceback.print_exception(error)
        return {"error": shown(own_fault(error))}, 500
    status = {Replaced: 409, Outdated: 409, NoSuchRow: 404, Unplayable: 404}.get(type(error), 400)
    return {"error": shown(str(error)), "replaced": isinstance(error, Replaced)}, status


def make_app(session: Session, token: str) -> Flask:
    app = Flask(__name__)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.register_blueprint(_SHARED)
    guard(app, token)
    for add in (_add_reading, _add_listening, _add_deciding):
        add(app, session)
    app.register_error_handler(Exception, _failure)
    return app
