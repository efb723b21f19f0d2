import numpy as np
import pytest
from test_io import COLOURS, NORMALS, POINTS, assert_refused, assert_scan, saved

from pcdreamer import io
from pcdreamer.scan import MAX_POINTS

pytestmark = pytest.mark.filterwarnings("error")

XYZ = np.array([[1.5, -2.25, 1003.125], [4, 5.75, 6.5], [0.125, 8, -9.5]])


def rows(form, *others):
    """A line for each point: {0} {1} {2} are its coordinates, then come the others, and {i} is its number."""
    table = np.column_stack([XYZ, *others])
    return "".join(form.format(*(f"{v:.10g}" for v in row), i=i) + "\n" for i, row in enumerate(table, 1))


SPACES, COMMAS, SEMICOLONS, TABS = (rows(s.join(["{}"] * 3)) for s in " ,;\t")
SAME_POINTS = {
    "spaces": SPACES,
    "loose": rows("  {}\t {}   {} \n "),
    "uneven tabs": TABS.replace("4\t", "4\t\t"),
    "old mac": COMMAS.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + COMMAS,
    "bars": rows("| {} | {} | {} |"),
    "tuples": rows("({}, {}, {}),"),
    "quotes": '"X","Y","Z"\n' + rows('"{}","{}","{}"'),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "decimal commas and spaces": SPACES.replace(".", ","),
    "decimal commas and tabs": TABS.replace(".", ","),
    "quoted decimal commas": rows('"{}","{}","{}"').replace(".", ","),
    "thousands commas": COMMAS.replace("1003.125", '"1,003.125"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1003", "1.003"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1003", "1\xa0003"),
    "minus signs": COMMAS.replace("-2.25", "(2.25)").replace("-9", "\u22129"),
    "comments": "# 1 2 3\n" + rows("{} {} {} # 4\n// 5 6 7"),
    "titles": "sep=,\nScan 3 of 12,,\nOrigin,1,2,3\n,,\nx,y,z\nm,m,m\n" + COMMAS + ",,\nTotal,1,2\n",
    "column order": "id;Z [m];note;Y [m];X [m]\n" + rows("{i};{2};a b;{1};{0};"),
    "survey names": "Point,Northing,Easting,Elevation,Code\n" + rows("{i},{1},{0},{2},"),
    "viewer header": "//Z Y X Scalar\n3\n" + rows("{2} {1} {0} 7"),
    "units apart": "# Z (m) Y (m) X (m)\n" + rows("{2} {1} {0}"),
    "paraview": '"T","Points:0","Points:1","Points:2"\n' + rows("0.5,{},{},{}"),
    "pandas": ",0,1,2\n" + rows("{i},{},{},{}"),
    "pandas without index": "0,1,2\n" + COMMAS,
    "r": '"x" "y" "z"\n' + rows('"{i}" {} {} {}'),
    "index": rows("{i} {} {} {}"),
    "labels": rows("P{i} {} {} {} tree").replace("tree", "old oak tree", 1),
    "intensity": rows("{} {} {} {i}"),
    "count lines": "1\n" + SPACES.replace("\n", "\n2\n", 1),
    "joined files": "x,y,z\n" + COMMAS.replace("\n", "\nx,y,z\n", 1),
    "missing values": "x,y,z\n,1,2\n1,n/a,2\n1,2,#DIV/0!\nnan,inf,1\n" + COMMAS,
    "empty cells between tabs": "x\ty\tz\ti\n1\t\t2\t3\n" + rows("{}\t{}\t{}\t7"),
}


@pytest.mark.parametrize("case", SAME_POINTS)
def test_dialects(tmp_path, case):
    assert_scan(saved(tmp_path, SAME_POINTS[case], "a.txt"), XYZ)


@pytest.mark.parametrize(
    ("name", "head", "others", "colours", "normals"),
    [
        ("a.xyz", "", [COLOURS], COLOURS, None),
        ("a.xyz", "", [NORMALS], None, NORMALS),
        ("a.xyz", "", [NORMALS, COLOURS / 255], COLOURS, NORMALS),
        ("a.xyz", "", [COLOURS, [255] * 3], COLOURS, None),
        ("a.xyz", "", [[1, 2, 3], COLOURS], None, None),
        ("a.xyz", "", [POINTS], None, None),
        ("a.pts", "3\n", [[1, 2, 3], COLOURS, NORMALS], COLOURS, NORMALS),
        ("a.asc", "//X Y Z Nx Ny Nz B G R\n", [NORMALS, COLOURS[:, ::-1] * 257.0], COLOURS, NORMALS),
    ],
)
def test_colours_and_normals(tmp_path, name, head, others, colours, normals):
    form = "{} " * np.column_stack([XYZ, *others]).shape[1]
    assert_scan(saved(tmp_path, head + rows(form, *others), name), XYZ, colours, normals)


def test_a_grid_is_not_an_index(tmp_path):
    assert_scan(saved(tmp_path, "0 0 .5 9\n1 0 .5 9\n", "a.xyz"), [[0, 0, 0.5], [1, 0, 0.5]])


def test_long_table_shows_its_decimal_mark_late(tmp_path):
    data = "0;0;0\n" * 30_000 + SEMICOLONS.replace(".", ",") * 8000
    assert_scan(saved(tmp_path, data, "a.csv"), np.vstack([np.zeros((30_000, 3)), np.tile(XYZ, (8000, 1))]))
    assert_refused(io.read, saved(tmp_path, data + "1;2", "a.csv"), "line 54001")


BAD = [
    ("x,y,z\n", "no line has three numbers"),
    ("nan nan nan\n", "finite"),
    (SPACES + "1 2", "line 4"),
    (COMMAS + "1,234.5,2,3\n", "line 4"),
    ("about " + COMMAS, "'about 1.5'"),
    (SEMICOLONS + "1,5;2;3\n", "'1,5'"),
    ("1,234\t567\t890\n", "decimals or thousands"),
    ("1,05,2,5,3,25\n", "commas may mark decimals"),
    ("x,y,z\n1,5,2,5,3,25\n", "commas may mark decimals"),
    ("7 1.5 2.5 3.5\n2 4.5 5.5 6.5\n", "x or a label"),
    ("z y x\n" + rows("{} {} {} 7"), "does not fit"),
    ("x,y,intensity\n" + COMMAS, "no z column"),
    ("lat,lon,alt\n" + COMMAS, "project them"),
    ("4\n" + SPACES, "truncated"),
    (f"{MAX_POINTS + 1}\n" + SPACES, "over the limit"),
    (SPACES.encode("utf-16"), "UTF-8"),
]


@pytest.mark.parametrize(("data", "cause"), BAD, ids=[cause for _, cause in BAD])
def test_read_names_the_cause(tmp_path, data, cause):
    assert_refused(io.read, saved(tmp_path, data, "a.csv"), cause)


def test_write_names_its_columns(tmp_path):
    io.write(tmp_path / "a.xyz", XYZ[:1], COLOURS[:1], confidence=np.array([0.5]), observed=np.array([True]))
    expected = "# x y z red green blue confidence observed\n1.5 -2.25 1003.125 255 0 10 0.5 1\n"
    assert (tmp_path / "a.xyz").read_text() == expected
