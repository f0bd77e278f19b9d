"""Who may ask, and what a page of ours may load."""

import re
import secrets

from flask import Flask, Response, abort, g, request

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


def guard(app: Flask, token: str) -> None:
    """The token is no cookie, because a browser sends those to every port of a host."""

    @app.before_request
    def admit() -> None:
        g.nonce = secrets.token_hex(16)  # for the one style sheet that wavesurfer writes
        host = request.headers.get("Host", "")
        if not _OWN_HOST.fullmatch(host):
            abort(403, "The explorer answers only as localhost or 127.0.0.1.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "The explorer answers only its own page.")
        given = request.args.get("token", "")
        if request.endpoint != "static" and not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "The token is missing or wrong. Open the whole URL that corpuslint explore printed.")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS | {"Content-Security-Policy": _POLICY.format(nonce=g.nonce)})
        return response
