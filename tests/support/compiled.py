"""For tests of the C code, which would otherwise pass in NumPy without it."""

import ctypes

import pytest

from greenroom_core.network.native import library


def require_c():
    """Skips the test on a machine that cannot run the C code, and fails it on one that should have it."""
    if not library.SUPPORTED:
        pytest.skip("the C code is for x86-64")
    assert library.path().exists(), "the C code is not built; `make test` builds it"
    if library.load() is None:
        assert not ctypes.CDLL(str(library.path())).has_avx2(), "the C code is built, and was not loaded"
        pytest.skip("the C code needs AVX2")
