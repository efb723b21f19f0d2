"""What a tab draws. All of it is in the object's frame, since a browser's floats cannot hold the user's."""

from functools import cached_property

import numpy as np
import viser
from PIL import Image
from scipy.spatial import cKDTree
from viser.transforms import SO3

from pcdreamer.pipeline import Stages
from pcdreamer.preview import shown
from pcdreamer.shading import DREAMED, NEW, OBSERVED, across, some, tinted, view_images
from pcdreamer.views import looking_from

LAYERS = SCAN, ASIDE, VIEWS, COARSE, RESULT, MESH = (
    "Scan", "Set aside", "Dreamed views", "Coarse cloud", "Final cloud", "Mesh",
)  # fmt: skip
GREY, GREEN = (190, 194, 202), (110, 200, 130)
RAMP = np.array([(150, 20, 60), (235, 70, 50), (255, 170, 60), (235, 230, 110), (60, 190, 150)])  # 0 to 1
ORBIT = 0.66  # from the object's centre to the cameras that are drawn
LIGHT = (0.3, 0.8, 0.52)


def of_confidence(confidence: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(confidence, np.linspace(0, 1, len(RAMP)), ramp) for ramp in RAMP.T])


def _look(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Each point's brightness, as a browser does not light points, and a size that closes their gaps."""
    axes, spacing = across(points)
    return 0.55 + 0.45 * np.abs(axes[:, :, 0] @ LIGHT), float(
        np.clip(0.95 * np.median(spacing), 0.002, 0.015)
    )


def _wxyz(axes: np.ndarray) -> np.ndarray:
    return SO3.from_matrix(axes.T.astype(float)).wxyz


class Scene:
    """One completion's layers. Each is made and sent when it is first shown."""

    def __init__(self, api: viser.SceneApi, stages: Stages) -> None:
        self.api, self.stages = api, stages
        api.remove_by_name("/object")
        self.layers: dict[str, viser.FrameHandle] = {}
        self.style: tuple[bool, float] | None = None

    def show(self, layers: set[str], by_confidence: bool, least: float) -> None:
        makers = {
            SCAN: self._scan,
            ASIDE: self._aside,
            VIEWS: self._views,
            COARSE: self._coarse,
            MESH: self._mesh,
        }
        for name, layer in self.layers.items():
            layer.visible = name in layers
        for name in LAYERS:
            if name in layers and name not in self.layers:
                self.layers[name] = self.api.add_frame(f"/object/{name}", show_axes=False)
                if name in makers:
                    makers[name]()
            if name == RESULT and name in layers and self.style != (by_confidence, least):
                self.style = by_confidence, least
                self._result(by_confidence, least)

    def _cloud(self, layer: str, points: np.ndarray, colours: np.ndarray, size: float) -> None:
        self.api.add_point_cloud(
            f"/object/{layer}/points", points, colours, point_size=size, point_shape="circle",
            point_shading="flat", precision="float32",
        )  # fmt: skip

    def _lit_cloud(self, layer: str, points: np.ndarray, colour: tuple[int, int, int]) -> None:
        light, size = _look(points)
        self._cloud(layer, points, tinted(colour, light), size)

    def _scan(self) -> None:
        self._lit_cloud(SCAN, some(self.stages.framed.points), OBSERVED)

    def _coarse(self) -> None:
        self._lit_cloud(COARSE, self.stages.coarse.points, GREEN)

    def _aside(self) -> None:
        framed = self.stages.framed
        points = framed.from_source(some(framed.source.points))
        points = points[np.abs(points).max(1) < 10]
        points = points[np.isinf(cKDTree(framed.points).query(points, distance_upper_bound=0.02)[0])]
        if len(points):
            self._lit_cloud(ASIDE, points, GREY)

    @cached_property
    def _final(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
        points, observed, confidence = shown(self.stages)
        return points, observed, confidence, *_look(points)

    def _result(self, by_confidence: bool, least: float) -> None:
        points, observed, confidence, light, size = self._final
        colours = np.where(observed[:, None], OBSERVED, of_confidence(confidence) if by_confidence else NEW)
        kept = confidence >= least
        self._cloud(RESULT, points[kept], tinted(colours, light)[kept], size)

    def _views(self) -> None:
        if (views := self.stages.views) is None:
            return
        for index, (image, axes) in enumerate(zip(view_images(views, 160), views.axes, strict=True)):
            paper = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
            self.api.add_camera_frustum(
                f"/object/{VIEWS}/{index}", fov=1.4, aspect=1, scale=0.05, thickness=0.002, color=DREAMED,
                image=np.asarray(paper), wxyz=_wxyz(axes), position=-ORBIT * axes[2],
            )  # fmt: skip

    def _mesh(self) -> None:
        mesh = self.stages.result.mesh()
        vertices = self.stages.framed.from_source(mesh.vertices)
        self.api.add_mesh_simple(f"/object/{MESH}/faces", vertices, mesh.faces, color=GREY)


class Handles:
    """The sensor and the upward direction, as markers that can be dragged."""

    def __init__(self, api: viser.SceneApi) -> None:
        self.root = api.add_frame("/handles", show_axes=False, visible=False)
        self.sensor, self.top = (
            api.add_transform_controls(f"/handles/{name}", 0.12, disable_rotations=True, depth_test=False)
            for name in ("sensor", "top")
        )
        self.frustum = api.add_camera_frustum(
            "/handles/sensor/marker", fov=0.8, aspect=4 / 3, scale=0.045, thickness=0.004, color=OBSERVED
        )
        api.add_label("/handles/sensor/label", "camera", position=(0, -0.04, 0), anchor="top-center")
        api.add_label("/handles/top/label", "up", position=(0, -0.02, 0), anchor="top-center")
        self.farther = 1.0  # The sensor's marker is drawn this many times nearer than the sensor stands.

    def place(self, sensor: np.ndarray) -> None:
        self.farther = max(float(np.linalg.norm(sensor)) / ORBIT, 1)
        self.sensor.position, self.top.position = sensor / self.farther, np.array([0, 0.5, 0])
        self.frustum.wxyz = _wxyz(looking_from(sensor[None].astype(np.float32))[0])
