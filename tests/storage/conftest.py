import os
import runpy
from pathlib import Path

import pytest
import web_server
from builders import ROOT
from s3_server import s3_environment

from corpuslint.storage import files

LOOPBACK = ROOT / "tests/support/loopback"


@pytest.fixture(scope="session")
def _watching_connections():
    runpy.run_path(str(LOOPBACK / "sitecustomize.py"))


@pytest.fixture
def site(monkeypatch, tmp_path_factory, _watching_connections):
    """A server that stands in for every store. The test fails if a process asks for another host."""
    from fsspec.config import conf
    from huggingface_hub import constants

    log = tmp_path_factory.mktemp("site") / "connections"
    log.touch()
    with web_server.serving() as site:
        environment = s3_environment(site.url) | {
            "CONNECTIONS_LOG": str(log),
            "PYTHONPATH": os.pathsep.join([str(LOOPBACK), str(ROOT)]),
            "HF_ENDPOINT": site.url,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "STORAGE_EMULATOR_HOST": site.url,
            "FSSPEC_GS_TOKEN": "anon",
            "GCSFS_NO_TELEMETRY": "1",  # which would ask the cloud's metadata server
            "NO_GCE_CHECK": "true",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        # This process has read its environment already.
        monkeypatch.setitem(conf, "gs", {"token": "anon"})
        monkeypatch.setattr(constants, "ENDPOINT", site.url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", site.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr("s3fs.S3FileSystem._cache", {})  # or it would keep an earlier server's address
        files.forget()
        site.connections = lambda: {tuple(line.split()) for line in Path(log).read_text().splitlines()}
        yield site
    assert {host for _, host in site.connections()} == {"127.0.0.1"}


@pytest.fixture
def pauses(monkeypatch):
    """Of this process, which then take no time."""
    taken = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": taken.append}))
    return taken
