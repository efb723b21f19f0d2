"""What the command line says about a result."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pcdreamer.completion import Completion

_SOURCES = {
    "given": "as given",
    "file": "from the file",
    "origin": "the origin",
    "floor": "from the floor",
    "estimated": "estimated",
}


def summary(source: Path, target: Path, result: Completion) -> dict[str, Any]:
    assumed = result.assumed
    counts = {"points": len(result.points), "observed": int(result.observed.sum())}
    vectors = {"camera": assumed.camera.tolist(), "up": assumed.up.tolist()}
    return {"input": str(source), "output": str(target)} | counts | asdict(assumed) | vectors


def in_words(facts: dict[str, Any]) -> str:
    camera = ",".join(f"{value:.7g}" for value in facts["camera"])
    up = ",".join(f"{value:.2f}" for value in facts["up"])
    return (
        f"{facts['input']} -> {facts['output']}: {facts['points']} points, {facts['observed']} observed; "
        f"camera {camera} ({_SOURCES[facts['camera_from']]}); up {up} ({_SOURCES[facts['up_from']]}); "
        f"set aside {facts['floor_points']} floor and {facts['stray_points']} stray points"
    )
