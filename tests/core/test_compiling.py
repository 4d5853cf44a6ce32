"""Where the compiled loops are kept."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import skbinom

LOOP = """
import numpy as np
from skbinom._core.marginal.loops import times
print(times(np.zeros(1, int), np.zeros((1, 1), int), np.ones((1, 1)), np.full(1, 3.0)))
"""


@pytest.mark.parametrize("is_writable", [True, False])
def test_loops_run_with_or_without_a_cache_and_leave_nothing_in_the_package(is_writable, tmp_path):
    package, home = tmp_path / "skbinom", tmp_path / "home"
    shutil.copytree(Path(skbinom.__file__).parent, package, ignore=shutil.ignore_patterns("*.nb?"))
    # A file in a folder's place stops root too, as permissions do not.
    (home.mkdir if is_writable else home.touch)()
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    command, env = [sys.executable, "-c", LOOP], kept | {"HOME": str(home)}
    run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[3.]"
    assert not list(package.rglob("*.nb?"))
    assert bool(list(tmp_path.rglob("*.nbi"))) == is_writable
