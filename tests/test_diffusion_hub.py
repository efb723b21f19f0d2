"""Downloads, through the real client, from a stand-in for the hub on this machine."""

import hashlib
import json
import socket
import threading
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import torch

pytest.importorskip("diffusers")

import tiny_models
from huggingface_hub import constants
from tqdm import tqdm

from pcdreamer import InputError
from pcdreamer.diffusion.chain import Pretrained
from pcdreamer.diffusion.hub import fetch
from pcdreamer.diffusion.sources import Sources

COMMIT = "a" * 40
DEFAULTS = asdict(Sources())


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append(path)
        owner, name, verb, _, file = [*path.removeprefix("/api/models")[1:].split("/", 4), "", "", "", ""][:5]
        repository = f"{owner}/{name}"
        if repository not in hub.folders:
            return self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        if repository in hub.gated and verb in ("auth-check", "resolve"):
            return self.answer(403, b"", {"X-Error-Code": "GatedRepo"})
        folder = hub.folders[repository]
        if verb == "resolve":
            if file == hub.broken and self.command == "GET":
                return self.answer(400, b"")
            content = (folder / file).read_bytes()
            hub.sent += [(repository, file)] * (self.command == "GET")
            return self.answer(200, content, {"X-Repo-Commit": COMMIT, "ETag": digest(content)})
        files = [
            {"type": "file", "path": name, "rfilename": name, "size": len(content), "oid": digest(content)}
            for path in folder.rglob("*.*")
            for name, content in [(path.relative_to(folder).as_posix(), path.read_bytes())]
        ]
        facts = {"id": repository, "sha": COMMIT, "siblings": files, "cardData": {"license": "mit"}}
        facts["gated"] = repository in hub.gated and "manual"
        return self.answer(200, json.dumps(files if verb == "tree" else facts).encode())

    do_HEAD = do_GET

    def answer(self, status, content, headers=None):
        self.send_response(status)
        for key, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


def digest(content):
    return hashlib.sha1(content).hexdigest()


def aim_at(monkeypatch, port):
    address = f"http://127.0.0.1:{port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
    )


@pytest.fixture
def hub(tmp_path_factory, tmp_path, monkeypatch):
    """It serves the tiny models under the default ids, to an empty cache."""
    folders = asdict(tiny_models.saved(tmp_path_factory.getbasetemp()))
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folders = {DEFAULTS[name]: Path(folder) for name, folder in folders.items()}
        server.requests, server.sent, server.gated, server.broken = [], [], [], None
        aim_at(monkeypatch, server.server_port)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        for wait in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):  # The environment's may be years.
            monkeypatch.setattr(constants, wait, 30)
        for flag in ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_XET"):
            monkeypatch.setattr(constants, flag, True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def paint(model="sv3d", **sources):
    networks = Pretrained(Sources(**sources), None, torch.device("cpu"), 1)
    networks.check(model)
    return networks.paint(np.ones((16, 16), np.float32), 0)


def test_a_first_run_announces_then_downloads_only_what_it_needs_and_a_second_asks_nothing(hub, monkeypatch):
    notices = []
    monkeypatch.setattr(tqdm, "write", lambda notice, file: notices.append((notice, len(hub.sent))))
    first = paint()
    chain = [source for name, source in DEFAULTS.items() if name != "wonder3d"]
    assert {repository for repository, _ in hub.sent} == set(chain)
    for source, (notice, sent_before) in zip(chain, notices, strict=True):
        size = sum((hub.folders[source] / file).stat().st_size for owner, file in hub.sent if owner == source)
        assert notice.startswith(f"Downloading {source} ({tqdm.format_sizeof(size)}B). Licence: ")
        assert sent_before == 0
    assert "non-commercial use only" in notices[2][0]
    assert sorted(file for owner, file in hub.sent if owner == chain[0] and file.startswith("unet")) == [
        "unet/config.json",
        "unet/diffusion_pytorch_model.fp16.safetensors",
    ]
    assert "model_index.json" not in dict(map(reversed, hub.sent))

    hub.requests.clear()
    assert np.array_equal(paint(), first)
    assert not hub.requests and len(notices) == 4


def test_another_repository_is_announced_with_its_own_licence_and_the_originals(hub, capsys):
    hub.folders["someone/copy"] = hub.folders[DEFAULTS["sv3d"]]
    fetch({"sv3d": "someone/copy"})
    assert (
        "Licence: mit on its model card; the original's is Stability AI's, for non-"
        in capsys.readouterr().err
    )


def test_a_model_that_cannot_be_had_stops_the_chain_before_any_download(hub):
    hub.gated.append(DEFAULTS["sv3d"])
    with pytest.raises(InputError, match=r"sv3d-diffusers: it is gated; .*hf auth login.*--sv3d$"):
        paint()
    with pytest.raises(InputError, match="models/typo: no such folder, and no such model on the hub"):
        paint("wonder3d", depth_anything="models/typo")
    with pytest.raises(InputError, match=r"lacks unet/config\.json"):
        paint("wonder3d", wonder3d=DEFAULTS["controlnet"])
    assert not hub.sent


def test_no_network_says_what_to_do(hub, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        aim_at(monkeypatch, deaf.getsockname()[1])
        with pytest.raises(InputError, match=r"cannot reach the hub; .*--stable-diffusion$"):
            paint()
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(InputError, match="unset HF_HUB_OFFLINE"):
            paint()


def test_a_download_that_was_cut_short_is_taken_up_again(hub):
    wanted, hub.broken = {"wonder3d": DEFAULTS["wonder3d"]}, "vae/diffusion_pytorch_model.safetensors"
    with pytest.raises(InputError, match=r"^[^\n]*the download failed[^\n]*try again"):
        fetch(wanted)
    missing, hub.broken = hub.broken, None
    assert (fetch(wanted)["wonder3d"] / missing).is_file()
    assert len(set(hub.sent)) == len(hub.sent) == 8
