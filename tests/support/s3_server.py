"""A real S3 server on loopback, which counts what it sends and can be made to fail."""

import contextlib
import logging
import threading
from pathlib import Path
from typing import NamedTuple

import boto3
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

_REFUSALS = {403: ("Forbidden", "AccessDenied"), 503: ("Slow Down", "SlowDown")}


def s3_environment(address):
    return {
        "AWS_ENDPOINT_URL": address,
        "AWS_ACCESS_KEY_ID": "test-key-id",
        "AWS_SECRET_ACCESS_KEY": "test-secret-key",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_MAX_ATTEMPTS": "1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


class Request(NamedTuple):
    method: str
    key: str
    sent: int


class Bucket:
    """`trouble` gets each request's method, key and query. It may return 403, 503 or "drop"."""

    def __init__(self):
        self.requests, self.trouble = [], lambda method, key, query: None
        self._moto = DomainDispatcherApplication(create_backend_app)
        self.server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.address = f"http://127.0.0.1:{self.server.port}"
        self.environment = s3_environment(self.address)
        self._client = boto3.client("s3", "us-east-1", endpoint_url=self.address, aws_access_key_id="a",
                                    aws_secret_access_key="b")  # fmt: skip

    def _answer(self, request, respond):
        method, key = request["REQUEST_METHOD"], request["PATH_INFO"].removeprefix("/bucket").lstrip("/")
        trouble = self.trouble(method, key, request["QUERY_STRING"])
        if trouble == "drop":
            request["werkzeug.socket"].shutdown(2)
        if trouble:
            reason, code = _REFUSALS.get(trouble, _REFUSALS[503])
            respond(f"{403 if trouble == 403 else 503} {reason}", [])
            return [f"<Error><Code>{code}</Code><Message>{reason}</Message></Error>".encode()]
        body = b"".join(self._moto(request, respond))
        self.requests.append(Request(method, key, len(body)))
        return [body]

    def upload(self, folder):
        """Returns its URL."""
        self._client.create_bucket(Bucket="bucket")
        for path in filter(Path.is_file, Path(folder).rglob("*")):
            key = f"{Path(folder).name}/{path.relative_to(folder)}"
            self._client.put_object(Bucket="bucket", Key=key, Body=path.read_bytes(), ACL="public-read")
        self.requests.clear()
        return f"s3://bucket/{Path(folder).name}"

    def empty(self):
        self.trouble = lambda method, key, query: None
        self._client.create_bucket(Bucket="bucket")
        for each in self._client.list_objects_v2(Bucket="bucket").get("Contents", ()):
            self._client.delete_object(Bucket="bucket", Key=each["Key"])

    def sent(self, *endings):
        return sum(each.sent for each in self.requests if each.key.endswith(endings))


@contextlib.contextmanager
def serving():
    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    bucket = Bucket()
    threading.Thread(target=bucket.server.serve_forever, daemon=True).start()
    try:
        yield bucket
    finally:
        bucket.server.shutdown()
