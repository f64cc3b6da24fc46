"""Downloads, against a stand-in for the hub on this machine. Other tests use the real one."""

import hashlib
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from onbelay import ModelError, load_model
from tests.scripts import onbelay

DATA = b"GGUF" + bytes(range(256)) * 4000
NAME = "owner/repo:model.gguf"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("etag", f'"{hashlib.sha256(DATA).hexdigest()}"')
        self.send_header("content-length", str(len(DATA)))
        self.end_headers()

    def do_GET(self):
        start = int(self.headers.get("range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("content-length", str(len(DATA) - start))
        self.end_headers()
        self.wfile.write(self.server.body[start : start + self.server.most])

    def log_message(self, *arguments):
        pass


def environment(tmp_path, port):
    return os.environ | {
        "HF_ENDPOINT": f"http://127.0.0.1:{port}",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        "ONBELAY_MODELS": str(tmp_path / "models"),
    }


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.starts, server.body, server.most = [], DATA, len(DATA)
        server.env = environment(tmp_path, server.server_port)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_broken_download_leaves_no_model_and_resumes(hub, tmp_path):
    hub.most = 100_000
    assert onbelay("models", "pull", NAME, env=hub.env).returncode == 2
    assert onbelay("models", "path", NAME, env=hub.env).returncode == 2
    hub.most = len(DATA)
    done = onbelay("models", "pull", NAME, env=hub.env)
    assert "Downloading" in done.stderr
    assert hub.starts[-1] == 300_000
    assert (tmp_path / done.stdout.strip()).read_bytes() == DATA
    assert NAME in onbelay("models", "list", env=hub.env).stdout
    assert onbelay("models", "rm", NAME, env=hub.env).returncode == 0
    assert not list(tmp_path.rglob("*.gguf"))


def test_a_damaged_download_is_discarded(hub, tmp_path):
    hub.body = DATA[:500_000] + bytes(len(DATA) - 500_000)
    assert "wrong checksum" in onbelay("models", "pull", NAME, env=hub.env).stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]


def test_no_network_gives_one_message(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = onbelay("run", "Hello?", env=environment(tmp_path, deaf.getsockname()[1]))
    assert done.returncode == 2
    assert "no connection" in done.stderr


def test_bad_model_files_name_their_cause(tmp_path, small):
    (tmp_path / "text.gguf").write_text("<html>")
    with small.path.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(20_000_000))
    for name, cause in [
        (tmp_path / "gone.gguf", "no model file"),
        (tmp_path / "text.gguf", "not a GGUF"),
        (tmp_path / "cut.gguf", "incomplete"),
        (tmp_path, "is a folder"),
        ("smollm3", "Did you mean smollm3-3b"),
    ]:
        with pytest.raises(ModelError, match=cause):
            load_model(name)


def test_a_users_own_file_is_never_removed(tmp_path):
    (tmp_path / "mine.gguf").write_bytes(DATA)
    assert onbelay("models", "rm", tmp_path / "mine.gguf").returncode == 2
    assert (tmp_path / "mine.gguf").exists()
