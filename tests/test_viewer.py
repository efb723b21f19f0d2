"""The viewer's server, driven over its websocket as the page would drive it."""

import http.client
import io
import socket
import subprocess
import sys
import time
import weakref
from contextlib import contextmanager

import msgspec
import numpy as np
import pytest
import viser
from PIL import Image
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import pcdreamer
from pcdreamer.cli import main
from pcdreamer.errors import InputError
from pcdreamer.io import read_mesh
from pcdreamer.pipeline import Completer
from pcdreamer.viewer import server
from pcdreamer.viewer.scene import LAYERS
from pcdreamer.viewer.server import Address
from pcdreamer.viewer.tab import viewing
from pcdreamer.viewer.transfer import FORMATS, received, to_send

OFFSET = np.array([5e5, 6e6, 300])


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.fixture(scope="module")
def served(chair, tmp_path_factory):
    path = tmp_path_factory.mktemp("viewer") / "survey.npy"
    np.save(path, chair.points + OFFSET)
    with Address("127.0.0.1", 0) as address, viewing(address, path, {"count": 4000}) as tabs:
        yield address, tabs


def dial(address, **options):
    protocols = [f"viser-v{viser.__version__}"]
    url = f"ws://127.0.0.1:{address.port}"
    return connect(url, subprotocols=protocols, max_size=None, max_queue=None, proxy=None, **options)


@contextmanager
def opened(address, tabs):
    """A tab that shows its first scan, and a function that sends it a message."""
    with dial(address, origin=address.url) as link:

        def send(kind, **fields):
            link.send(msgspec.msgpack.encode({"type": kind, **fields}))

        pose = {"wxyz": (1, 0, 0, 0), "position": (1, 1, 1), "look_at": (0, 0, 0), "up_direction": (0, 1, 0)}
        send("ViewerCameraMessage", fov=1, near=0.1, far=9, image_height=9, image_width=9, **pose)
        (tab,) = until(lambda: list(tabs.values()))
        until(lambda: "new points" in tab.panel.status.content)
        yield tab, send
    until(lambda: not tabs)


def change(tab, send, control, value=True):
    """Set a control or press a button, and wait for the work that follows."""
    later = next(label for label in FORMATS if label != tab.panel.format.value)
    for handle, to in ((control, value), (tab.panel.format, later)):  # Messages are handled in order.
        send("GuiUpdateMessage", uuid=handle._impl.uuid, updates={"value": to})
    until(lambda: tab.panel.format.value == later)
    tab.worker.submit(int).result()


def upload(tab, send, name, content, declared=None):
    ids = {"source_component_uuid": tab.panel.upload._impl.uuid, "transfer_uuid": name}
    size = declared or len(content)
    send("FileTransferStartUpload", filename=name, mime_type="", part_count=2, size_bytes=size, **ids)
    for index, part in enumerate((content[:2000], content[2000:])):
        send("FileTransferPart", part_index=index, content=part, **ids)


def drawn(tab, layer):
    return tab.client.scene._handle_from_node_name[f"/object/{layer}/points"]


def test_every_layer_is_drawn_in_the_objects_frame(served):
    with opened(*served) as (tab, send):
        for box in tab.panel.layers.values():
            if not box.value:
                change(tab, send, box)
        nodes = tab.client.scene._handle_from_node_name
        assert set(tab.scene.layers) == set(LAYERS) and "new points" in tab.panel.status.content
        assert sum(name.startswith("/object/Dreamed views/") for name in nodes) == len(
            tab.scene.stages.views.axes
        )
        clouds = [drawn(tab, layer).points for layer in ("Scan", "Coarse cloud", "Final cloud")]
        for points in (*clouds, nodes["/object/Mesh/faces"].vertices):
            assert 0.6 < np.linalg.norm(np.ptp(points, axis=0)) < 1.3 and np.abs(points).max() < 0.7
        change(tab, send, tab.panel.layers["Mesh"], False)
        assert not tab.scene.layers["Mesh"].visible


def test_the_threshold_and_the_alternative_choose_what_is_shown(served, chair):
    with opened(*served) as (tab, send):
        best = tab.scene.stages.result
        least = round(float(np.median(best.missing().confidence)), 2)
        change(tab, send, tab.panel.least, least)
        assert len(drawn(tab, "Final cloud").points) == len(best.confident(least).points) < 4000
        change(tab, send, tab.panel.alternative, 1)
        sample = Completer(count=4000).samples(chair.points + OFFSET, 1)[0].result
        assert np.array_equal(tab.scene.stages.result.points, sample.points)
        assert not np.array_equal(sample.points, best.points)


def test_the_viewpoint_can_be_typed_or_taken_from_the_view(served, chair):
    with opened(*served) as (tab, send):
        change(tab, send, tab.panel.up, "1, 2")
        change(tab, send, tab.panel.again)
        assert "up must be three finite numbers" in tab.panel.status.content
        change(tab, send, tab.panel.up, " ".join(map(str, chair.up)))
        looking_from = tab.scene.stages.framed.to_source(tab.client.camera.position)
        change(tab, send, tab.panel.from_here)
        assumed = tab.scene.stages.result.assumed
        assert (assumed.camera_from, assumed.up_from) == ("given", "given")
        assert np.abs(assumed.camera - looking_from).max() < 1e-3 and assumed.up @ chair.up > 0.999


def test_a_dragged_handle_turns_up_towards_it(served):
    with opened(*served) as (tab, send):
        before, top = tab.scene.stages.framed, {"name": "/handles/top", "owner": tab.client.scene._owner_id}
        send("TransformControlsUpdateMessage", wxyz=(1, 0, 0, 0), position=(0.3, 0.4, 0), **top)
        send("TransformControlsDragEndMessage", **top)
        until(lambda: tab.scene.stages.framed is not before)
        wanted = np.array([0.6, 0.8, 0]) @ before.axes / np.linalg.norm(before.axes[0])
        tab.worker.submit(int).result()
        assert tab.scene.stages.result.assumed.up @ wanted > 0.999


def test_a_closed_tab_lets_go_of_its_upload(served, chair):
    file = io.BytesIO()
    np.save(file, chair.points)
    with opened(*served) as (tab, send):
        upload(tab, send, "mine.npy", file.getvalue())
        until(lambda: "mine.npy: " in tab.panel.status.content)
        scan = weakref.ref(tab.scene.stages.framed.source)
        assert tab.panel.upload.value.content == b""
    until(lambda: scan() is None)
    with opened(*served) as (tab, _):
        assert "survey.npy" in tab.panel.status.content


@pytest.mark.parametrize("declared", [None, 10], ids=["honest", "understated"])
def test_an_upload_over_the_limit_is_dropped(served, monkeypatch, declared):
    monkeypatch.setattr(server, "MAX_UPLOAD", 1000)
    with opened(*served) as (tab, send):
        upload(tab, send, "large.xyz", b"1 2 3\n" * 1000, declared)
        until(lambda: "upload limit" in tab.panel.status.content)
        assert not tab.client.gui._current_file_upload_states


def test_no_message_opens_a_public_tunnel(served, monkeypatch):
    asked = []
    monkeypatch.setattr(viser.ViserServer, "request_share_url", asked.append)
    with opened(*served) as (tab, send):
        send("ShareUrlRequest")
        change(tab, send, tab.panel.least, 0.5)
    assert not asked


@pytest.mark.parametrize("origin", ["https://site.example", "http://127.0.0.1:1", "null"])
def test_other_pages_cannot_connect(served, origin):
    with pytest.raises(InvalidStatus, match="403"):
        dial(served[0], origin=origin)


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:9000", 200), ("[::1]:9000", 200), ("site.example", 403), ("[", 403)]
)
def test_only_the_machines_own_names_are_answered(served, host, status):
    link = http.client.HTTPConnection("127.0.0.1", served[0].port)
    link.request("GET", "/", headers={"Host": host})
    assert link.getresponse().status == status
    link.close()


def test_every_format_downloads_in_the_scans_frame(chair, tmp_path):
    stages = Completer(count=4000).stages(chair.points)
    for label in FORMATS:
        name, content = to_send("../a b/c:<d>.ply", stages, label)
        assert name == f"c_d-{FORMATS[label]}"
        (path := tmp_path / name).write_bytes(content)
        if label.startswith("Points"):
            assert np.allclose(pcdreamer.read(path).points, stages.result.points, atol=1e-3)
        elif label.startswith("Mesh"):
            assert len(read_mesh(path).faces) == len(stages.result.mesh().faces)
        else:
            assert Image.open(path).format == "PNG"


@pytest.mark.parametrize(
    ("name", "cause"), [("a.ply", "^the file is empty"), ("a.png", "--intrinsics"), ("a\0/..", "suffix ''")]
)
def test_a_bad_upload_names_its_cause_and_no_path(name, cause):
    with pytest.raises(InputError, match=cause):
        received(name, b"")


def test_bad_arguments_are_refused_in_one_line(capsys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        for arguments, cause in [
            (["--port", str(busy.getsockname()[1])], "already in use"),
            (["--port", "70000"], "from 0 to 65535"),
            (["--host", "a..b"], "no such host"),
            (["--port", "0", "--points", "0"], "from 1 to"),
            (["--port", "0", str(tmp_path / "absent.ply")], "absent.ply"),
        ]:
            assert main(["view", *arguments]) == 1
            (line,) = capsys.readouterr().err.splitlines()
            assert cause in line


INTERRUPTED = """
import signal, threading, time, pcdreamer.cli

def interrupt():  # In this thread the signal wakes no sleeper, like one that comes just before a sleep.
    input()
    time.sleep(0.1)
    signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
threading.Thread(target=interrupt, daemon=True).start()
exit(pcdreamer.cli.main())
"""


def test_it_listens_on_loopback_until_ctrl_c():
    command, pipe = [sys.executable, "-c", INTERRUPTED, "view", "--port", "0"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True) as process:
        try:
            assert process.stdout.readline().startswith("Open http://127.0.0.1:")
            assert process.communicate("\n", timeout=120)[0] == "" and process.returncode == 0
        finally:
            process.kill()
