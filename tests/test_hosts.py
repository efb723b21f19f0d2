"""The programs and machines that the API finds itself in."""

import errno
import importlib.util
import multiprocessing
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import chamfer

import pcdreamer
from pcdreamer.kernels import kernel
from pcdreamer.pipeline import Completer, _load
from pcdreamer.preview import picture


def test_a_kernel_runs_where_its_code_cannot_be_kept():
    double = eval("lambda x: 2 * x")  # Numba finds no place for a function without a file either.
    assert kernel()(double)(21) == 42


def test_a_kernel_runs_on_a_full_disk_and_leaves_no_older_code_in_use(tmp_path, monkeypatch):
    def scaled(factor):
        (tmp_path / "scaling.py").write_text(f"def scale(x):\n    return {factor} * x\n")
        spec = importlib.util.spec_from_file_location("scaling", tmp_path / "scaling.py")
        monkeypatch.setitem(sys.modules, "scaling", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return kernel()(module.scale)(1)

    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert scaled(2) == 2
    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._save_data", refuse)
    assert [scaled(30), scaled(30)] == [30, 30]


def test_no_module_asks_for_numbas_cache_by_itself():
    sources = Path(pcdreamer.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if b"cache=True" in path.read_bytes()] == ["kernels.py"]


def test_a_default_of_float64_changes_nothing(chair, completed, doubles):
    _load.cache_clear()
    stages = Completer().stages(chair.points)
    assert np.array_equal(stages.result.points, completed.points) and picture(stages).startswith(b"\x89PNG")
    cut = chair.points[chair.points[:, 0] < np.quantile(chair.points[:, 0], 0.75)]
    for result in (*pcdreamer.sample(cut, 1), pcdreamer.complete(chair.points, prior="none")):
        assert chamfer(result.points, chair.truth) < 0.03


@pytest.mark.skipif(sys.platform != "linux" or torch.cuda.is_available(), reason="cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_after_a_completion_completes(chair, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    completed = pcdreamer.complete(chair.points)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(pcdreamer.complete, [chair.points]).get(120)
    assert chamfer(result.points, completed.points) < 0.005


def test_what_a_masked_array_hides_is_not_used(chair, completed):
    both = np.ma.vstack([chair.points, chair.points + 0.1])
    both[len(chair.points) :, 2] = np.ma.masked
    assert np.array_equal(pcdreamer.complete(both).points, completed.points)
    with pytest.raises(pcdreamer.InputError, match="not finite"):
        pcdreamer.metrics.chamfer_l1(both, chair.points)

    frame = pcdreamer.DepthFrame(np.ma.masked_equal(np.uint16([[5, 65535, 7]]), 65535), (1, 1, 0, 0))
    assert frame.scan().points.tolist() == [[0, 0, 5], [14, 0, 7]]
    assert list(frame.scans(np.ma.masked_less([[1, 0, -1]], 0))) == [1]
