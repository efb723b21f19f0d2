"""Which columns of a file are coordinates, colours and normals."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.scan import Scan

XYZ = ("x", "y", "z")
RGB = ("red", "green", "blue")
NORMAL = ("nx", "ny", "nz")
UNITS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")

_PLACE = "(p|points?|pos|position|coords?|coordinates?|koordinate|vertex|cartesian|location|world|value)?"
_UNIT = "(in)?(m|mm|cm|um|µm|ft|met(er|re)s?)?"
_SURVEY = {
    "x": "e|east|easting|rechtswert",
    "y": "n|north|northing|hochwert",
    "z": "h|height|elev|elevation|alt|altitude|level|rl|depth|höhe",
}
# Each role's spellings, best first, in lower case without punctuation. "points0" is ParaView's.
_SPELLINGS = {
    **{
        a: [a, f"{_PLACE}{a}{_PLACE}{_UNIT}|points{i}", f"({_SURVEY[a]}){_UNIT}", f"{a}1?"]
        for i, a in enumerate(XYZ)
    },
    **{c: [f"(diffuse|colou?r)?({c}|{c[0]}f?)|(rgba?|colou?rs?){i}"] for i, c in enumerate(RGB)},
    **{n: [f"(n|norm|normals?){n[1]}|{n[1]}normal|normals{i}"] for i, n in enumerate(NORMAL)},
    "rgb": ["rgba?"],
}
_SAMPLE = 10_000


def find_roles(names: Iterable[str]) -> dict[str, int]:
    """The column of each role that `names` holds, with x, y and z first."""
    plain = [re.sub(r"[\W_]", "", UNITS.sub("", name).lower()) for name in names]
    roles = {}
    for role, spellings in _SPELLINGS.items():
        if found := [i for s in spellings for i, name in enumerate(plain) if re.fullmatch(s, name)]:
            roles[role] = found[0]
    partial = {role for group in (RGB, NORMAL) if not roles.keys() >= set(group) for role in group}
    return {role: column for role, column in roles.items() if role not in partial}


def require_roles(names: Iterable[str], noun: str) -> dict[str, int]:
    """As `find_roles`, but x, y and z must be there. `noun` is the format's word for a column."""
    roles = find_roles(names)
    if missing := [axis for axis in XYZ if axis not in roles]:
        raise InputError(f"the points have no {', '.join(missing)} {noun}")
    return roles


def from_roles(columns: Mapping[str, np.ndarray], points: np.ndarray | None = None) -> Scan:
    """The scan in [N] columns keyed by role. `points` stands in for x, y and z without a copy."""
    if points is None:
        points = np.stack([columns[axis] for axis in XYZ], axis=1, dtype=np.float64)
    colours = normals = None
    if "red" in columns:
        colours = to_rgb([columns[channel] for channel in RGB])
    elif "rgb" in columns:
        colours = _unpack(columns["rgb"])
    if "nx" in columns:
        normals = np.stack([columns[axis] for axis in NORMAL], axis=1, dtype=np.float32)
    return Scan(points, colours, normals)


def from_records(records: np.ndarray) -> Scan:
    """The scan in a structured array."""
    names = records.dtype.names or ()
    return from_roles({role: records[names[i]] for role, i in require_roles(names, "field").items()})


def from_unnamed(points: np.ndarray, rest: np.ndarray, intensity_first: bool = False) -> Scan:
    """The points, with the normals and colours that the values in `rest` [N, K] show beyond doubt."""
    sample = rest[:: len(rest) // _SAMPLE + 1].astype(np.float64)
    sample = sample[np.isfinite(sample).all(axis=1)]
    triples = {i: sample[:, i : i + 3] for i in range(rest.shape[1] - 2) if len(sample)}
    normal = [i for i, values in triples.items() if _are_normals(values)][-1:]
    colour = [i for i, v in triples.items() if _are_colours(v) and all(abs(i - n) > 2 for n in normal)]
    if len(colour) == 2 and colour[1] == colour[0] + 1:  # RGB and a fourth column, on either side
        first, *_, last = np.ptp(sample[:, colour[0] : colour[0] + 4], axis=0)
        colour = colour[1:] if intensity_first or (last and not first) else colour if last else colour[:1]
    found = [(roles, starts[0]) for roles, starts in ((RGB, colour), (NORMAL, normal)) if len(starts) == 1]
    return from_roles({role: rest[:, i] for roles, at in found for i, role in enumerate(roles, at)}, points)


def to_rgb(channels: Iterable[np.ndarray]) -> np.ndarray:
    """[N, 3] uint8 from three channels of floats up to 1, or of 8-bit or 16-bit numbers."""
    channels = list(channels)
    top = max(float(np.fmax.reduce(channel, initial=0)) for channel in channels)
    colours = np.empty((len(channels[0]), 3), np.uint8)
    for out, channel in zip(colours.T, channels, strict=True):
        if top > 255:
            channel = channel // 256
        elif channel.dtype.kind == "f":
            channel = np.rint(channel * (255 if top < 1.01 else 1))
        out[:] = channel if channel.dtype == np.uint8 else np.fmin(np.fmax(channel, 0), np.uint8(255))
    return colours


def to_columns(
    points: np.ndarray, colours: np.ndarray | None, fields: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Everything to be written, as [N] columns by name."""
    channels = {} if colours is None else dict(zip(RGB, colours.T, strict=True))
    return {**dict(zip(XYZ, points.T, strict=True)), **channels, **fields}


def _unpack(packed: np.ndarray) -> np.ndarray:
    """Colours from 0xAARRGGBB, held as whole numbers or, in PCL's way, as the bits of a float."""
    if packed.dtype.kind == "f" and not np.array_equal(packed.astype(np.uint32), packed):
        packed = packed.astype(np.float32).view(np.uint32)
    return packed.astype(np.int64).astype("<u4").view(np.uint8).reshape(-1, 4)[:, 2::-1].copy()


def _are_normals(values: np.ndarray) -> bool:
    lengths = np.linalg.norm(values, axis=1)
    return bool(lengths.any() and np.mean(abs(lengths[lengths > 0] - 1) < 0.02) > 0.98)


def _are_colours(values: np.ndarray) -> bool:
    top = 255 if np.array_equal(values, values.round()) else 1
    return bool(values.min() >= 0 and 0 < values.max() <= top)
