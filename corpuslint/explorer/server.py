"""Serving the app from a background thread, on the loopback address alone."""

import atexit
import html
import logging
import secrets
import socket
import threading
import webbrowser
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from corpuslint.errors import UsageError
from corpuslint.explorer.routes import make_app
from corpuslint.explorer.session import Session

_ADDRESS = "127.0.0.1"
_THREADS = 12  # two tabs have six connections each
_MOST_BODY_BYTES = 1 << 20


class Explorer:
    """A running app. `url` holds the token, so whoever has it can read the report and decide."""

    def __init__(self, session: Session, port: int, browser: bool) -> None:
        try:
            listening = socket.create_server((_ADDRESS, port))
        except OSError as error:
            session.close()
            reason = (error.strerror or str(error)).partition(" (")[0].lower()
            raise UsageError(f"Port {port} cannot be used: {reason}. Choose another --port.") from None
        token = secrets.token_hex(16)
        self.url = f"http://{_ADDRESS}:{listening.getsockname()[1]}/?token={token}"
        self._session, self.decisions, self.caution = session, session.file, session.caution
        self._sockets: dict[int, Any] = {}
        self._stopped = threading.Event()
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a request that waits is no fault
        self._server = create_server(
            make_app(session, token),
            self._sockets,
            sockets=[listening],
            threads=_THREADS,
            max_request_body_size=_MOST_BODY_BYTES,
            asyncore_use_poll=True,  # a notebook may hold more files than select() can
        )
        self._thread = threading.Thread(target=self._server.run, name="corpuslint-explore", daemon=True)
        self._thread.start()
        atexit.register(self.stop)
        if browser:  # from a thread, because a text browser does not return until it is closed
            threading.Thread(target=webbrowser.open, args=(self.url,), daemon=True).start()

    def wait(self) -> None:
        """Returns once the app has stopped. Without it, the app ends with the script that started it."""
        self._stopped.wait()

    def stop(self) -> None:
        """Frees the port. A decision or an apply that is under way is finished first."""
        if self._stopped.is_set():
            return
        self._stopped.set()
        atexit.unregister(self.stop)
        self._session.close()
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
        self._thread.join()

    def __repr__(self) -> str:
        state = "has stopped" if self._stopped.is_set() else f"is at {self.url}"
        return f"The explorer of {self._session.name} {state}"

    def _repr_html_(self) -> str:
        if self._stopped.is_set():
            return html.escape(repr(self))
        name = html.escape(self._session.name)
        return f'<a href="{self.url}" target="_blank" rel="noreferrer">Explore {name}</a>'
