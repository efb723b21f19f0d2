"""The generated training shapes, and the solids that they are made of."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial import KDTree

from pcdreamer import shapes
from pcdreamer.mesh import Mesh
from pcdreamer.shapes import FAMILIES, MAX_TRIANGLES, Family, generate, kit


def samples(family: str | None, count: int = 25) -> list[Mesh]:
    return [generate(np.random.default_rng(seed), family) for seed in range(count)]


def bounds(part: kit.Part) -> np.ndarray:
    return np.stack((part.vertices.min(0), part.vertices.max(0)))


def volume(part: kit.Part) -> float:
    return abs(np.linalg.det(part.vertices[part.faces]).sum()) / 6


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_gives_varied_closed_meshes_in_the_unit_box(family: str) -> None:
    meshes = samples(family)
    for vertices, faces in meshes:
        assert (vertices.dtype, faces.dtype) == (np.float32, np.int32)
        assert vertices.shape[1] == faces.shape[1] == 3
        assert 0 < len(faces) <= MAX_TRIANGLES
        np.testing.assert_array_equal(np.unique(faces), np.arange(len(vertices)))
        low, high = vertices.min(0), vertices.max(0)
        np.testing.assert_allclose(low + high, 0, atol=1e-6)
        assert np.linalg.norm(high - low) == pytest.approx(1, abs=1e-5)
        edges = np.sort(np.stack((faces, np.roll(faces, 1, 1)), -1).reshape(-1, 2))
        assert (np.unique(edges @ (len(vertices), 1), return_counts=True)[1] == 2).all()
    assert len({vertices.tobytes() for vertices, _ in meshes}) == len(meshes)


def test_a_seed_gives_the_same_shape_even_after_the_last_one_was_overwritten() -> None:
    for seed, (vertices, faces) in enumerate(samples(None, 200)):
        expected = Mesh(vertices.copy(), faces.copy())
        vertices[:], faces[:] = 0, 0
        again = generate(np.random.default_rng(seed))
        np.testing.assert_array_equal(again.vertices, expected.vertices)
        np.testing.assert_array_equal(again.faces, expected.faces)


@pytest.mark.parametrize("family", ["mug", "pan", "laptop", "car", "toilet", "wheelie_bin"])
def test_the_mirror_plane_is_across_x(family: str) -> None:
    for vertices, _ in samples(family, 10):
        assert KDTree(vertices).query(vertices * (-1, 1, 1))[0].max() < 1e-3


def test_chairs_stand_upright_with_their_backs_behind() -> None:
    for vertices, _ in samples("chair"):
        top = vertices[vertices[:, 1] > 0.9 * vertices[:, 1].max()]
        assert top[:, 2].max() < 0


def test_families_are_drawn_by_weight(monkeypatch: pytest.MonkeyPatch) -> None:
    drawn: Counter[str] = Counter()
    for name, family in FAMILIES.items():
        counter = Family(lambda _, name=name: drawn.update([name]) or kit.box(1, 1, 1), family.weight)
        monkeypatch.setitem(shapes.FAMILIES, name, counter)
    samples(None, 3000)
    for name, family in FAMILIES.items():
        assert drawn[name] / 30 == pytest.approx(family.weight, abs=1.5)


def test_an_unknown_family_is_refused_with_the_choices() -> None:
    with pytest.raises(ValueError, match=r"'spaceship'.*chair"):
        generate(np.random.default_rng(0), "spaceship")


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (kit.box(2, 3, 4), ((-1, 0, -2), (1, 3, 2))),
        (kit.box(2, 3, 4, edge=0.5), ((-1, 0, -2), (1, 3, 2))),
        (kit.slab(2, 3, 4, corner=0.5), ((-1, 0, -2), (1, 3, 2))),
        (kit.blob(2, 4, 6), ((-1, -2, -3), (1, 2, 3))),
        (kit.cylinder(1, 5).forwards(), ((-1, -1, 0), (1, 1, 5))),
        (kit.cylinder(1, 5).sideways(), ((0, -1, -1), (5, 1, 1))),
        (kit.plate(((0, 0), (3, 0), (0, 2)), 1), ((-0.5, 0, 0), (0.5, 2, 3))),
        (kit.hull(((0, 1, 2, 3), (5, 1, 2, 4))), ((-1, 2, 0), (1, 4, 5))),
        (kit.tube(((0, 0, 0), (0, 4, 0)), 1, wide=2), ((-2, 0, -1), (2, 4, 1))),
        (kit.box(1, 1, 1).row(3, x=2, y=1), ((-2.5, 0, -0.5), (2.5, 3, 0.5))),
    ],
)
def test_solids_have_the_size_and_place_asked_for(part: kit.Part, expected: tuple) -> None:
    np.testing.assert_allclose(bounds(part), expected, atol=1e-9)


def test_a_sleeve_has_a_wall_of_the_thickness_asked_for() -> None:
    assert volume(kit.sleeve(((1, 0), (1, 2)), 0.1)) == pytest.approx(2 * np.pi * (1 - 0.9**2), rel=0.01)


def test_a_vessel_is_hollow_down_to_its_floor() -> None:
    x, y, z = kit.vessel(((1, 0), (1, 2)), 0.1, floor=0.3).vertices.T
    assert sorted(y[np.hypot(x, z) < 0.8]) == pytest.approx([0, 0.3])
