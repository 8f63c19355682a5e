import dataclasses
import hashlib
import http.server
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pretrained import requires_weights
from quadface.inference import network, weights
from quadface.inference.weights import WeightsError, WeightsFile, download_weights, find_weights

CONTENT = bytes(range(256)) * 400
WEIGHTS = WeightsFile("a.onnx", "owner/model", "abc", hashlib.sha256(CONTENT).hexdigest())


class HubHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Serve CONTENT on loopback, with an empty cache."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.paths, server.status, server.body = [], 200, CONTENT
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("QUADFACE_MODELS", raising=False)
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.setattr(weights, "get_cache_directory", lambda: tmp_path / "cache")
        yield server
        server.shutdown()


def test_concurrent_first_uses_download_once_with_progress(hub, capsys):
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(find_weights, [WEIGHTS] * 4))
    assert path.read_bytes() == CONTENT
    assert hub.paths == ["/owner/model/resolve/abc/a.onnx"]
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("status", "body"),
    [(200, CONTENT[:999]), (200, CONTENT[::-1]), (404, b"")],
    ids=["truncated", "wrong hash", "absent"],
)
def test_failed_download_leaves_valid_cache(hub, tmp_path, status, body):
    hub.status, hub.body = status, body
    with pytest.raises(WeightsError, match=r"quadface download.*QUADFACE_MODELS"):
        find_weights(WEIGHTS)
    assert not [path for path in tmp_path.rglob("*a.onnx*") if path.suffix != ".lock"]
    hub.status, hub.body = 200, CONTENT
    assert find_weights(WEIGHTS).read_bytes() == CONTENT


def test_damaged_cache_is_downloaded_again(hub):
    find_weights(WEIGHTS).write_bytes(b"damaged")
    assert find_weights(WEIGHTS).read_bytes() == CONTENT


def test_offline_mode_and_models_directory_never_connect(hub, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(WeightsError, match="HF_HUB_OFFLINE"):
        find_weights(WEIGHTS)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setenv("QUADFACE_MODELS", str(tmp_path))
    with pytest.raises(WeightsError, match="does not exist"):
        find_weights(WEIGHTS)
    (tmp_path / "a.onnx").write_bytes(b"other weights")
    with pytest.raises(WeightsError, match="SHA-256"):
        find_weights(WEIGHTS)
    assert hub.paths == []


def test_download_weights_fills_directory(hub, monkeypatch, tmp_path):
    monkeypatch.setattr(weights, "YUNET_WEIGHTS", WEIGHTS)
    monkeypatch.setattr(weights, "SFACE_WEIGHTS", dataclasses.replace(WEIGHTS, name="b.onnx"))
    paths = download_weights(tmp_path / "models")
    assert [path.read_bytes() for path in paths] == [CONTENT] * 2
    assert download_weights(tmp_path / "models") == paths
    assert len(hub.paths) == 2


@requires_weights
def test_damaged_or_unwritable_conversion_cache_gives_same_output(monkeypatch, tmp_path, random):
    image = random.integers(0, 256, (64, 64, 3), np.uint8)

    def run_network(cache_directory):
        monkeypatch.setattr(network, "get_cache_directory", lambda: cache_directory)
        monkeypatch.setattr(network, "_networks", {})
        return network.load_network(weights.YUNET_WEIGHTS).run(image)("kps_8")

    expected = run_network(tmp_path)
    (path,) = tmp_path.glob("*.bin")
    path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_array_equal(run_network(tmp_path), expected)
    np.testing.assert_array_equal(run_network(path / "not a directory"), expected)
