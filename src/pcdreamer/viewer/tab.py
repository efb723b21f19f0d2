"""One browser tab: its own scan, scene, controls and worker."""

import logging
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import viser

from pcdreamer import io
from pcdreamer.checks import checked_vector
from pcdreamer.errors import InputError
from pcdreamer.io.files import naming
from pcdreamer.pipeline import Completer, Stages
from pcdreamer.scan import Scan
from pcdreamer.viewer.panel import ALTERNATIVES, BY_CONFIDENCE, Panel, in_digits, put
from pcdreamer.viewer.scene import Handles, Scene
from pcdreamer.viewer.server import Address, limit_uploads, serving
from pcdreamer.viewer.transfer import received, to_send

EYE = np.array([1.3, 0.85, 1.6])  # The object's frame has the sensor towards +x and +z.


@dataclass
class Work:
    """A completed scan."""

    name: str
    completer: Completer
    drawn: list[Stages]  # the best estimate, then the alternatives so far

    @classmethod
    def of(cls, name: str, scan: Scan, options: dict[str, Any]) -> "Work":
        completer = Completer(**options)
        return cls(name, completer, [completer.stages(scan)])

    def alternative(self, number: int) -> Stages:
        if number >= len(self.drawn):
            best = self.drawn[0]  # Samples come from the first on, so some are drawn ahead.
            self.drawn = [best, *self.completer.samples(best.framed.source, min(2 * number, ALTERNATIVES))]
        return self.drawn[number]


class Tab:
    """Events are handled in order on the tab's own thread, so that a slow job holds up no other tab."""

    work: Work
    scene: Scene

    def __init__(self, client: viser.ClientHandle, options: dict[str, Any], first: Work | None) -> None:
        self.client, self.options, self.worker = client, options, ThreadPoolExecutor(1)
        self.panel = panel = Panel(client.gui, options.get("prior") != "none")
        self.handles = Handles(client.scene)
        limit_uploads(client, partial(panel.say, wrong=True))

        panel.upload.on_upload(self._uploaded)
        controls: list[Any] = [panel.colour, panel.least, panel.alternative, panel.handles]
        for control in (*panel.layers.values(), *controls):
            control.on_update(self._queued(self._refresh))
        panel.download.on_click(self._queued(self._download))
        panel.again.on_click(self._queued(self._again))
        panel.from_here.on_click(self._queued(lambda: self._move_camera(client.camera.position)))
        sensor, top = self.handles.sensor, self.handles.top
        sensor.on_update(self._queued(lambda: self._move_camera(sensor.position * self.handles.farther)))
        top.on_update(self._queued(lambda: self._move_up(top.position)))
        if first is not None:
            self._submit(lambda: self._start(replace(first)))

    def close(self) -> None:
        """Wait for the job in hand, and let go of the scan now: viser's callbacks keep a tab in a cycle."""
        self.worker.shutdown(cancel_futures=True)
        for name in ("work", "scene"):
            vars(self).pop(name, None)

    def _submit(self, job: Callable[[], None]) -> None:
        def reporting() -> None:
            try:
                job()
            except InputError as error:
                self.panel.say(str(error), wrong=True)
            except Exception as error:
                logging.getLogger(__name__).exception("the viewer failed")
                self.panel.say(
                    f"Failed with {type(error).__name__}; the terminal has the details.", wrong=True
                )

        self.worker.submit(reporting)

    def _queued(self, job: Callable[[], None]) -> Callable[[Any], Coroutine[None, None, None]]:
        async def callback(event: Any) -> None:
            if hasattr(self, "scene") and getattr(event, "phase", "end") == "end":  # A drag counts once.
                self._submit(job)

        return callback

    async def _uploaded(self, _: object) -> None:
        state = self.panel.upload._impl
        file, state.value = state.value, viser.UploadedFile("", b"")  # viser would keep the bytes.
        self._submit(partial(self._open, file))

    def _open(self, file: viser.UploadedFile) -> None:
        self.panel.say(f"Completing {file.name} …")
        with naming(file.name):
            work = Work.of(file.name, received(file.name, file.content), self.options)
        self._start(work)

    def _start(self, work: Work) -> None:
        for field, given in ((self.panel.camera, work.completer.camera), (self.panel.up, work.completer.up)):
            put(field, "" if given is None else ",".join(map(str, given)))
        put(self.panel.least, 0.0)
        self._adopt(work)

    def _adopt(self, work: Work) -> None:
        self.work, framed = work, work.drawn[0].framed
        put(self.panel.alternative, 0)
        self.handles.place(framed.from_source(framed.assumed.camera))
        with self.client.atomic():
            self.client.camera.position, self.client.camera.look_at = EYE, np.zeros(3)
        self.panel.describe(work.drawn[0].result, float(np.linalg.norm(framed.axes[0])))
        self._refresh()

    def _chosen(self) -> Stages:
        """The alternative on show, without the points below the threshold."""
        stages = self.work.alternative(self.panel.alternative.value)
        return replace(stages, result=stages.result.confident(self.panel.least.value))

    def _refresh(self) -> None:
        """Bring the scene into line with the controls. It is cheap if it already is."""
        panel, number = self.panel, self.panel.alternative.value
        if number >= len(self.work.drawn):
            panel.say("Drawing alternatives …")
        stages, least = self.work.alternative(number), panel.least.value
        if not hasattr(self, "scene") or self.scene.stages is not stages:
            self.scene = Scene(self.client.scene, stages)
        layers = {name for name, box in panel.layers.items() if box.value}
        by_confidence = panel.colour.value == BY_CONFIDENCE
        self.handles.root.visible = panel.handles.value
        panel.explain(layers, by_confidence)
        self.scene.show(layers, by_confidence, least)

        result = stages.result.confident(least)
        seen, which = np.count_nonzero(result.observed), f", alternative {number}" if number else ""
        panel.say(f"{self.work.name}{which}: {seen:,} observed and {len(result.points) - seen:,} new points")

    def _download(self) -> None:
        name, content = to_send(self.work.name, self._chosen(), self.panel.format.value)
        self.client.send_file_download(name, content, save_immediately=True)

    def _move_camera(self, place: np.ndarray) -> None:
        framed = self.scene.stages.framed
        put(self.panel.camera, in_digits(framed.to_source(place), np.linalg.norm(framed.axes[0]) / 1000))
        self._again()

    def _move_up(self, direction: np.ndarray) -> None:
        up = direction @ self.scene.stages.framed.axes
        put(self.panel.up, in_digits(up / (np.linalg.norm(up) or 1), 0.002))
        self._again()

    def _again(self) -> None:
        viewpoint = {
            name: checked_vector(name, field.value.strip("()[] ").replace(",", " ").split() or None)
            for name, field in (("camera", self.panel.camera), ("up", self.panel.up))
        }
        self.panel.say(f"Completing {self.work.name} …")
        self._adopt(Work.of(self.work.name, self.scene.stages.framed.source, self.options | viewpoint))


@contextmanager
def viewing(address: Address, scan: Path | None, options: dict[str, Any]) -> Iterator[dict[int, Tab]]:
    """Serve the viewer during the block, and give its open tabs. `options` are those of `complete`."""
    Completer(**options)
    first = None
    if scan is not None:
        points = io.read(scan)
        with naming(scan):
            first = Work.of(scan.name, points, options)

    tabs: dict[int, Tab] = {}
    with serving(address) as server:
        server.scene.set_up_direction("+y")
        server.initial_camera.position, server.initial_camera.fov = EYE, 0.6
        server.gui.main_panel.dock_right()

        @server.on_client_connect
        async def _(client: viser.ClientHandle) -> None:
            tabs[client.client_id] = Tab(client, options, first)

        @server.on_client_disconnect
        def _(client: viser.ClientHandle) -> None:
            tabs.pop(client.client_id).close()

        yield tabs
