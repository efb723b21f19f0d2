"""What the command line says about a result."""

from dataclasses import asdict
from typing import Any

from pcdreamer.completion import Completion

SOURCES = {
    "given": "as given",
    "file": "from the file",
    "origin": "the origin",
    "floor": "from the floor",
    "estimated": "estimated",
}


def summary(result: Completion, meshed: bool) -> dict[str, Any]:
    assumed = result.assumed
    counts = {"points": len(result.points), "observed": int(result.observed.sum())}
    vectors = {"camera": assumed.camera.tolist(), "up": assumed.up.tolist()}
    box = {name: value.tolist() for name, value in result.box()._asdict().items()}
    volume = result.mesh().volume if meshed else result.volume()
    return counts | asdict(assumed) | vectors | {"box": box, "volume": volume}


def in_words(facts: dict[str, Any]) -> str:
    files = ", ".join(facts[kind] for kind in ("output", "mesh", "preview") if kind in facts)
    camera, centre = (
        ",".join(f"{x:.7g}" for x in place) for place in (facts["camera"], facts["box"]["centre"])
    )
    up = ",".join(f"{value:.2f}" for value in facts["up"])
    size = " x ".join(f"{value:.4g}" for value in facts["box"]["size"])
    background = f", and {count} of walls and other things" if (count := facts["background_points"]) else ""
    return (
        f"{facts['input']} -> {files}: {facts['points']} points, {facts['observed']} observed; "
        f"box {size} at {centre}; volume {'' if 'mesh' in facts else 'about '}{facts['volume']:.3g}; "
        f"camera {camera} ({SOURCES[facts['camera_from']]}); up {up} ({SOURCES[facts['up_from']]}); "
        f"set aside {facts['floor_points']} floor and {facts['stray_points']} stray points{background}"
    )
