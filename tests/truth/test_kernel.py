import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import td0lib as td
from td0lib.truth.sample_buffer import generate_splitmix64


def test_generator_matches_splitmix64():
    # The published first three outputs of SplitMix64 for the seed 1234567.
    expected = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    words = [generate_splitmix64(np.uint64(1234567), np.uint64(index)) for index in (1, 2, 3)]
    assert words == expected


def test_kernel_is_cached_outside_the_package(tmp_path):
    environment = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("NUMBA_CACHE_DIR", None)
    code = "import td0lib as td; td.simulate('coin', 5)"
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert list(tmp_path.glob("**/td0lib/**/kernel*advance_batch*.nbc"))
    assert not list(Path(td.__file__).parent.glob("**/*.nb?"))
