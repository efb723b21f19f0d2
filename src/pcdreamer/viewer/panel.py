"""A tab's controls. Text from outside reaches the page only through `Panel.say`, which escapes it."""

import html
from collections.abc import Iterable
from typing import Any

import numpy as np
import viser

from pcdreamer.cli.summary import SOURCES
from pcdreamer.completion import Completion
from pcdreamer.shading import DREAMED, NEW, OBSERVED
from pcdreamer.viewer.scene import ASIDE, COARSE, GREEN, GREY, LAYERS, RAMP, RESULT, SCAN, VIEWS
from pcdreamer.viewer.server import MAX_UPLOAD
from pcdreamer.viewer.transfer import FORMATS

ALTERNATIVES = 8
BY_ORIGIN, BY_CONFIDENCE = "Observed or new", "Confidence"
_BLOCK = '<div id="{}" style="margin:0 .75em .8em;font-size:.8em;overflow-wrap:anywhere;{}">{}</div>'


def in_digits(vector: Iterable[float], step: float) -> str:
    """X,Y,Z as `--camera` takes it, with as many decimals as `step` needs."""
    decimals = max(0, int(np.ceil(-np.log10(step))))
    return ",".join(f"{value:z.{decimals}f}" for value in vector)


def put(control: Any, value: float | str) -> None:
    """Set a control, whose value mypy takes to be read-only."""
    control.value = value


def _css(colour: Iterable[int]) -> str:
    return "rgb({},{},{})".format(*colour)


class Panel:
    def __init__(self, gui: viser.GuiApi, has_prior: bool) -> None:
        self.upload = gui.add_upload_button("Upload a scan", icon=viser.Icon.UPLOAD)
        self.status = gui.add_html("")
        self.say(f"Or drop one on the page: a point file of up to {MAX_UPLOAD // 10**6} MB.")
        self.folders = [
            gui.add_folder(name, visible=False, expand_by_default=name != "Viewpoint")
            for name in ("Show", "Result", "Viewpoint")
        ]
        with self.folders[0]:
            self.layers = {
                name: gui.add_checkbox(name, name in (SCAN, RESULT), visible=has_prior or name != VIEWS)
                for name in LAYERS
            }
            self.colour = gui.add_dropdown("Colour by", (BY_ORIGIN, BY_CONFIDENCE))
            self.legend = gui.add_html("")
        with self.folders[1]:
            self.least = gui.add_slider(
                "Min confidence",
                0.0,
                1.0,
                0.01,
                0.0,
                hint="New points below it are hidden, and not downloaded",
            )
            self.alternative = gui.add_slider(
                "Alternative", 0, ALTERNATIVES, 1, 0, visible=has_prior, hint="0 is the best estimate"
            )
            self.format = gui.add_dropdown("Format", tuple(FORMATS))
            self.download = gui.add_button("Download", icon=viser.Icon.DOWNLOAD)
        with self.folders[2]:
            self.assumed = gui.add_html("")
            self.handles = gui.add_checkbox("Drag handles", False)
            self.from_here = gui.add_button("Take my view as the camera")
            hint = "X,Y,Z in the scan's own frame; empty to have it worked out"
            self.camera, self.up = gui.add_text("Camera", "", hint=hint), gui.add_text("Up", "", hint=hint)
            self.again = gui.add_button("Complete again")

    def say(self, text: str, wrong: bool = False) -> None:
        text = html.escape(text.encode(errors="replace").decode())
        self.status.content = _BLOCK.format("status", "color:#c92a2a" if wrong else "", text)

    def describe(self, result: Completion, size: float) -> None:
        """Show the controls, and what was assumed of an object of this size."""
        assumed = result.assumed
        lines = [
            f"Camera {in_digits(assumed.camera, size / 1000)} ({SOURCES[assumed.camera_from]})",
            f"Up {in_digits(assumed.up, 0.002)} ({SOURCES[assumed.up_from]})",
            f"Set aside {assumed.floor_points:,} floor and {assumed.stray_points:,} stray points",
        ]
        if assumed.background_points:
            lines.append(f"Set aside {assumed.background_points:,} points of walls and other things")
        self.assumed.content = _BLOCK.format("assumed", "", "<br>".join(lines))
        for folder in self.folders:
            folder.visible = True

    def explain(self, layers: set[str], by_confidence: bool) -> None:
        """Draw the legend of these layers."""
        swatches = [
            (OBSERVED, "observed", SCAN in layers or RESULT in layers),
            (NEW, "new", RESULT in layers and not by_confidence),
            (GREY, "set aside", ASIDE in layers),
            (DREAMED, "dreamed", VIEWS in layers),
            (GREEN, "coarse", COARSE in layers),
        ]
        legend = " &ensp;".join(
            f'<b style="color:{_css(colour)}">&#11044;</b>&nbsp;{text}' for colour, text, on in swatches if on
        )
        if by_confidence and RESULT in layers:
            ramp = ",".join(map(_css, RAMP))
            legend += (
                f'<div style="height:.8em;background:linear-gradient(90deg,{ramp})"></div>'
                '<div style="display:flex;justify-content:space-between">'
                "<span>0</span><span>confidence of new points</span><span>1</span></div>"
            )
        self.legend.content = _BLOCK.format("legend", "", legend)
