"""While CONNECTIONS_LOG names a file, it notes each host that is asked for. Only loopback is allowed."""

import os
import sys


def _watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo") and (log := os.environ.get("CONNECTIONS_LOG")):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        with open(log, "a") as file:
            print(os.getpid(), host, file=file)
        if host != "127.0.0.1":
            raise PermissionError(f"A test has asked for {host}.")


sys.addaudithook(_watch)
