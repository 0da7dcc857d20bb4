"""Fetching the encoder's weights, from a hub of the test's own."""

import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from edge.errors import BundleError
from edge.files import sha256
from edge.standard.published import FILE, REVISION, Tail, published_weights

CONTENT = bytes(range(256)) * 40
TAIL = Tail(4000, len(CONTENT) - 4000, sha256(CONTENT[4000:]))


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, dict(self.headers)))
        start = int(self.headers["Range"].removeprefix("bytes=").split("-")[0])
        body = self.server.content[start:]
        self.send_response(self.server.status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: self.server.breaks_off_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.content, server.status, server.breaks_off_at = [], CONTENT, 206, None
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_TOKEN", "hf_secret")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_they_are_fetched_once_at_the_pinned_revision_and_it_is_said(hub, tmp_path, caplog):
    with caplog.at_level(logging.INFO):
        for _ in range(2):
            assert published_weights(None, tmp_path, TAIL).read_bytes() == CONTENT[4000:]
    ((path, headers),) = hub.asked
    assert REVISION in path
    assert "hf_secret" not in str(headers)
    assert caplog.text.count("from Hugging Face") == 1


def test_a_fetch_that_breaks_off_goes_on_from_there(hub, tmp_path):
    hub.breaks_off_at = 1000
    with pytest.raises(BundleError, match="Try again"):
        published_weights(None, tmp_path, TAIL)
    hub.breaks_off_at = None
    assert published_weights(None, tmp_path, TAIL).read_bytes() == CONTENT[4000:]
    assert hub.asked[1][1]["Range"].startswith("bytes=5000-")


@pytest.mark.parametrize(
    ("fault", "cause"), [({"content": CONTENT[::-1]}, "another hash"), ({"status": 403}, "403")]
)
def test_a_wrong_answer_is_never_kept(hub, tmp_path, fault, cause):
    vars(hub).update(fault)
    with pytest.raises(BundleError, match=cause):
        published_weights(None, tmp_path, TAIL)
    assert not any(path.stat().st_size for path in tmp_path.iterdir())


def test_a_named_folder_is_checked_and_rules_out_fetching(hub, tmp_path):
    with pytest.raises(BundleError, match=f"no {FILE}"):
        published_weights(tmp_path, tmp_path / "cache", TAIL)
    (tmp_path / FILE).write_bytes(CONTENT[:-1])
    with pytest.raises(BundleError, match="cut short"):
        published_weights(tmp_path, tmp_path / "cache", TAIL)
    (tmp_path / FILE).write_bytes(CONTENT)
    assert published_weights(tmp_path, tmp_path / "cache", TAIL) == tmp_path / FILE
    assert not hub.asked
