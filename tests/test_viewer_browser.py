"""The viewer in headless Chromium: the one on PATH, or the one that PCDREAMER_CHROMIUM names."""

import io
import os
import shutil
import socket
from contextlib import contextmanager

import numpy as np
import pytest
from conftest import chamfer
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import pcdreamer
from pcdreamer.viewer.server import MAX_UPLOAD, Address
from pcdreamer.viewer.tab import viewing

PATIENCE = 180_000  # milliseconds; software WebGL is slow on a busy machine
OFFSET = np.array([5e5, 6e6, 300])
WIDTH, HEIGHT = 720, 640  # In a narrower window the panel folds away.
FLAGS = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("PCDREAMER_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, filter(None, names))), None)):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("no Chromium: put it on PATH, or name it in PCDREAMER_CHROMIUM")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=program, args=FLAGS, timeout=PATIENCE))
        browser.close()


@pytest.fixture(scope="module")
def url():
    with Address("127.0.0.1", 0) as address, viewing(address, None, {"count": 4000}):
        yield address.url


@pytest.fixture
def context(browser):
    with browser.new_context(viewport={"width": WIDTH, "height": HEIGHT}, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE)
        yield context


@pytest.fixture
def scan(chair, tmp_path):
    pcdreamer.io.write(path := tmp_path / "chair.ply", chair.points + OFFSET)
    return path


@contextmanager
def tab(context, url):
    """A page that must not fail, nor ask anything of another server."""
    page, asked, faults = context.new_page(), [], []
    page.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
    page.on("websocket", lambda link: asked.append(link.url.replace("ws:", "http:")))
    page.on("pageerror", faults.append)
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.goto(f"{url}/?fixedDpr=0.4")
    page.add_style_tag(content=".mantine-Notifications-root { display: none }")
    expect(page.locator("#status")).to_contain_text("500 MB")
    yield page
    page.close()
    assert not faults and asked and all(address.startswith((url, "data:")) for address in asked)


def choose(page, name, content):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload a scan").click()
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def drop(page, *paths):
    """As the desktop does it, through the browser's own handling of drags."""
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 200, "y": 300, "data": data})


def download(page):
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
    started.value.save_as(path := started.value.path().with_suffix(".ply"))
    return started.value.suggested_filename, pcdreamer.read(path).points


def coloured(page):
    """The shares of blue and of orange pixels in the scene."""
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH - 340, "height": HEIGHT})
    red, _, blue = np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int).T
    return (blue > red + 40).mean(), (red > blue + 40).mean()


def test_a_scan_is_uploaded_shown_and_downloaded_in_its_own_tab_alone(context, url, scan, chair):
    with tab(context, url) as other, tab(context, url) as page:
        expect(page.locator(".tabler-icon-share")).to_have_count(0)
        choose(page, scan.name, scan.read_bytes())
        expect(page.locator("#status")).to_contain_text("new points")
        assert any(min(coloured(page)) > 0.005 for _ in range(100))  # Each look waits for a frame.

        other.bring_to_front()
        assert "chair" not in other.locator("body").inner_text() and coloured(other) == (0, 0)
        np.save(small := scan.with_name("small.npy"), np.resize(chair.points / 10, (1_500_000, 3)))  # 36 MB
        drop(other, small)
        expect(other.locator("#status")).to_contain_text("new points")
        name, points = download(other)
        assert name == "small-completed.ply" and chamfer(10 * points, chair.truth) < 0.02

        page.bring_to_front()
        name, points = download(page)
        assert name == "chair-completed.ply"
        assert np.allclose(points, pcdreamer.complete(pcdreamer.read(scan), count=4000).points, 0, 1e-6)
        assert chamfer(points - OFFSET, chair.truth) < 0.02


def test_bad_files_and_odd_names_leave_the_page_working(context, url, scan):
    odd = "<img src=x onerror=document.title=1> {1+1} **a** $&"
    with tab(context, url) as page:
        status = page.locator("#status")
        choose(page, f"{odd}.ply", scan.read_bytes()[:900])
        expect(status).to_contain_text(f"{odd}.ply: the file is truncated")

        with (large := scan.with_name(f"{odd}.xyz")).open("wb") as file:
            file.truncate(MAX_UPLOAD + 1)
        drop(page, large)
        expect(page.locator("#refusal")).to_contain_text(f"{odd}.xyz: the file is over the upload limit")
        drop(page, scan, large)
        expect(page.locator("#refusal")).to_contain_text("one file at a time")

        drop(page, scan.rename(scan.with_name(f"{odd}.ply")))
        expect(status).to_contain_text("new points")
        expect(page.locator("#refusal")).to_be_hidden()
        assert status.inner_text().startswith(odd) and page.title() == "pcdreamer"
        name, points = download(page)
        assert name == "img_src_x_onerror_document_title_1_1_1_a-completed.ply" and len(points) == 4000


def test_a_link_cannot_point_the_page_at_another_server(context, url):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        page = context.new_page()
        target = f"ws://127.0.0.1:{elsewhere.getsockname()[1]}"
        with page.expect_worker() as started:  # which holds the page's websocket
            page.goto(f"{url}/?fixedDpr=0.1&websocket={target}")
        attempt = """target => new Promise(done => {
            addEventListener("securitypolicyviolation", event => done(event.effectiveDirective));
            setTimeout(done, 60_000);
            new WebSocket(target);
        })"""
        assert started.value.evaluate(attempt, target) == "connect-src"
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()
