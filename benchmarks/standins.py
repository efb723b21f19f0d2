"""Measure the geometry around the large models, with true renders in place of the networks.

standins.py MESHES scans each mesh (y up) in a folder once, and prints each variant's mean Chamfer distance.
The stand-ins follow the models' published conventions, and share no camera code with the package.
"""

import sys
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.ndimage import gaussian_filter, zoom

from pcdreamer import io
from pcdreamer.dream import BuiltinPrior
from pcdreamer.metrics import chamfer_l1
from pcdreamer.multiview.agree import Metric, finished
from pcdreamer.multiview.prior import MultiviewPrior
from pcdreamer.pipeline import Completer
from pcdreamer.render import rasterise
from pcdreamer.sensor import photograph
from pcdreamer.training.targets import make_target
from pcdreamer.views import Camera

FAULTS = ("blurred and warped", "wrong view", "mirrored", "flipped")
TANGENT = np.tan(np.radians(33.8 / 2))
KEPT = {"wonder3d": range(6), "sv3d": (0, 2, 5, 11, 16, 19)}


def unit(vector):
    return vector / np.linalg.norm(vector)


def frame_towards(towards, up):
    """Rows: x to the right, y up, z towards the viewer."""
    right = unit(np.cross(up, towards))
    return np.array([right, np.cross(unit(towards), right), unit(towards)])


def on_orbit(frame, azimuth, elevation):
    a, e = np.radians([azimuth, elevation])
    return frame_towards([np.sin(a) * np.cos(e), np.sin(e), np.cos(a) * np.cos(e)] @ frame, frame[1])


class StandIns:
    """Networks that draw a known mesh, which has y up and its box centred on the origin.

    `sight` points to the sensor and `top` is the picture's up: what a real model tells from the picture. The
    scale and the centring come from the picture itself, and the orbit is around the whole object's centre.
    `fault` is one of FAULTS; the wrong view shows `other`.
    """

    def __init__(self, mesh, sight, top, fault=None, other=None):
        self.mesh, self.sight, self.top, self.fault, self.other = mesh, sight, top, fault, other
        self.depths, self.shots = {}, []

    def paint(self, control, seed):
        backdrop = np.random.default_rng(seed).random(control.shape, np.float32)
        return np.where(control > 0, control, backdrop)[..., None] * np.float32([1, 0.9, 0.8])

    def wonder3d(self, image, seed):
        front = frame_towards(self.sight, self.top)
        (low, high), outline = self._box(image), self.mesh.vertices @ front[:2].T
        half = np.ptp(outline, axis=0).sum() / (high - low).sum()
        centre = ((outline.min(0) + outline.max(0)) - (low + high) * half) / 2 @ front[:2]
        frames = [on_orbit(front, self._turn(azimuth), 0) for azimuth in (0, 45, 90, 180, -90, -45)]
        self.shots = [(frame, centre + 2 * frame[2], half, False) for frame in frames]
        return self._draw(256, seed, KEPT["wonder3d"], front)

    def sv3d(self, image, elevation, seed):
        level = frame_towards(self.sight * (1, 0, 1), (0, 1, 0))
        front, (low, high) = on_orbit(level, 0, elevation), self._box(image)
        centre, radius = np.zeros(3), 2.0
        for _ in range(8):
            local = (self.mesh.vertices - centre) @ front.T
            outline = local[:, :2] / ((radius - local[:, 2:]) * TANGENT)
            centre = (
                centre + (outline.min(0) + outline.max(0) - low - high) / 2 * radius * TANGENT @ front[:2]
            )
            radius *= (np.ptp(outline, axis=0).sum() / (high - low).sum()) ** 0.8
        frames = [on_orbit(level, self._turn((frame + 1) * 360 / 21), elevation) for frame in range(21)]
        self.shots = [(frame, centre + radius * frame[2], TANGENT, True) for frame in frames]
        return self._draw(576, seed, KEPT["sv3d"], None)[0]

    def inverse_depth(self, images):
        maps = []
        for image in images:
            depth, rng = self.depths[image[::7, ::7].tobytes()]
            shown = np.isfinite(depth)
            if not self.shots[0][3]:  # An orthographic picture could have been taken from any distance.
                depth = depth + rng.uniform(-0.5, 2)
            rows = np.linspace(1, 0, len(depth), dtype=np.float32)[:, None]
            backdrop = depth[shown].max(initial=1) + rng.uniform(0.1, 1) + rng.uniform(0, 2) * rows
            inverse = 1 / np.where(shown, depth, backdrop)
            if self.fault == "blurred and warped":
                warp = zoom(rng.normal(0, 0.02, (4, 4)), len(depth) / 4, order=1)
                inverse = gaussian_filter(1 / (1 / inverse + warp), len(depth) / 400)
            inverse = 1 - inverse if self.fault == "flipped" else inverse
            maps.append(10 ** rng.uniform(-1, 2) * (inverse + rng.uniform(0, 2)))
        return np.array(maps, np.float32)

    def true_views(self, kept, side, stride, to_framed):
        """The last orbit's metric depth; `to_framed` is the turn, scale and shift from the mesh's frame."""
        views = []
        for number in kept:
            frame, position, half, pinhole = shot = self.shots[number]
            middle = np.full(2, (side - 1) / 2 / stride)
            camera = Camera(position, frame * [[1], [-1], [-1]], 2 * half * stride / side, middle, pinhole)
            depth = self._render(self.mesh, shot, side)[0][::stride, ::stride] * to_framed[1]
            views.append(Metric(camera.moved(*to_framed), depth, np.ones_like(depth)))
        return views

    def _turn(self, azimuth):
        return -azimuth if self.fault == "mirrored" else azimuth

    @staticmethod
    def _box(image):
        """The corners (x, y) of what is not white, in an image that spans -1 to 1."""
        rows, columns = np.nonzero(image[..., 2] < 0.9)
        edges = np.array([[columns.min(), rows.max() + 1], [columns.max() + 1, rows.min()]])
        return (edges * 2 / len(image) - 1) * (1, -1)

    @staticmethod
    def _render(mesh, shot, side):
        frame, position, half, pinhole = shot
        x, y, z = frame @ (mesh.vertices - position).T
        per_unit = side / 2 / half / (-z if pinhole else 1)
        screen = [(side - 1) / 2 + x * per_unit, (side - 1) / 2 - y * per_unit, 1 / z if pinhole else -z]
        depth, face = rasterise(np.stack(screen, 1).astype(np.float32), mesh.faces, side, side)
        return np.where(face >= 0, -1 / depth, np.inf) if pinhole else depth, face

    def _draw(self, side, seed, kept, front):
        """Colour views on a tinted, grainy white, and normal maps in the frame `front` if that is given."""
        rng = np.random.default_rng(seed)
        wrong = kept[(seed + len(self.mesh.faces) // 2) % 6] if self.fault == "wrong view" else None
        colours, maps = np.zeros((len(self.shots), side, side, 3), np.float32), []
        grain = np.float32(0.02) * rng.random((side, side, 3), np.float32)
        for number in kept:  # The other frames stay black, and have no depth.
            shot, mesh = self.shots[number], self.other if number == wrong else self.mesh
            (depth, face), normals = self._render(mesh, shot, side), mesh.facets()[0]
            normals = normals * np.sign(normals @ shot[0][2])[:, None]
            paint = (0.3 + 0.5 * np.abs(normals @ shot[0][2]))[:, None] * (1, 0.9, 0.8)
            backdrop = np.array([0.97, 0.96, 0.975]) - 1e-4 * number
            colours[number] = np.vstack([paint, backdrop]).astype(np.float32).take(face, axis=0) + grain
            self.depths[colours[number, ::7, ::7].tobytes()] = depth, np.random.default_rng([seed, number])
            if front is not None:
                maps.append(np.vstack([(normals @ front.T + 1) / 2, backdrop]).take(face, axis=0) + grain)
        return colours, np.array(maps, np.float32)


def variants(completer, points, mesh, placed, other, names=("wonder3d", "sv3d"), faults=FAULTS):
    """Each variant's stages for a scan. `placed` is the turn, scale and shift that put the mesh under it."""
    framed, (turn, scale, shift) = completer.frame(points), placed
    size = np.linalg.norm(framed.axes[0])
    to_framed = turn @ framed.axes.T / size, scale / size, framed.from_source(shift)
    sight, top = turn @ (framed.assumed.camera - framed.centre), turn @ framed.assumed.up

    completer.prior = BuiltinPrior(completer.model.dreamer)
    builtin = completer.dream(framed)
    spare = SimpleNamespace(dream=lambda scan, rng: builtin)
    yield "built-in", completer.finish(framed, builtin)
    for name in names:
        for fault in (None, *faults):
            networks = StandIns(mesh, sight, top, fault, other)
            completer.prior = MultiviewPrior(name, networks, spare)
            yield f"{name}, {fault or 'relative depth'}", completer.finish(framed, completer.dream(framed))
            if fault is None:
                views = networks.true_views(
                    KEPT[name], *((256, 2) if name == "wonder3d" else (576, 4)), to_framed
                )
                yield (
                    f"{name}, metric depth",
                    completer.finish(framed, finished(views, framed.points, builtin)),
                )


def scan_of(mesh, camera):
    """A scan in its camera's frame, and the turn, scale and shift that put the mesh there."""
    image = photograph(mesh, np.array(camera, np.float32), 170)
    turn = image.axes.T.astype(np.float64)
    return (image.scan().points - image.camera) @ turn, (turn, 1.0, -image.camera @ turn)


def chamfer(a, b):
    return 1000 * chamfer_l1(a, b)


if __name__ == "__main__":
    paths = sorted(path for path in Path(sys.argv[1]).rglob("*") if path.suffix.lower() in io.MESH_SUFFIXES)
    meshes = [io.read_mesh(path) for path in paths]
    completer, rng, scores = Completer(), np.random.default_rng(0), defaultdict(list)
    for number, mesh in enumerate(meshes):
        sight = on_orbit(np.eye(3), rng.uniform(0, 360), rng.uniform(-5, 50))[2]
        points, placed = scan_of(mesh, rng.uniform(1.3, 3) * sight)
        truth = make_target(mesh, rng).surface[:, :3] @ placed[0] + placed[2]
        for variant, stages in variants(completer, points, mesh, placed, meshes[number - len(meshes) // 2]):
            scores[variant].append(chamfer(stages.result.points, truth))
    for variant, found in scores.items():
        print(f"{variant:26} {np.mean(found):6.2f}")
