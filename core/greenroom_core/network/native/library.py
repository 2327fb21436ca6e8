"""Builds and finds the compiled form of the C code. A wheel's build runs this file, so it stands alone."""

import ctypes
import functools
import hashlib
import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
SUPPORTED = sys.platform != "win32" and platform.machine() in ("x86_64", "amd64")
_FLAGS = ("-O3", "-fno-math-errno", "-shared", "-fPIC")


def path() -> Path:
    """It is named after its source, so a checkout never loads one that was built from another commit."""
    text = b"".join(source.read_bytes() for source in sorted(FOLDER.glob("*.[ch]")))
    return FOLDER / f"passes-{hashlib.sha256(text).hexdigest()[:12]}.so"


def build() -> Path | None:
    """None where it cannot be built."""
    if not SUPPORTED:
        return None
    compiler, draft = shlex.split(os.environ.get("CC") or "cc"), path().with_suffix(f".{os.getpid()}.so")
    try:
        subprocess.run([*compiler, *_FLAGS, "-o", draft, *sorted(FOLDER.glob("*.c"))], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"Greenroom will train in NumPy, since its C code did not compile: {error}", file=sys.stderr)
        return None
    return draft.replace(path())  # Writing over a library would crash the processes that have it loaded.


@functools.cache
def load() -> ctypes.CDLL | None:
    """None if it was not built, or if this processor cannot run it."""
    try:
        library = ctypes.CDLL(str(path()))
    except OSError:
        return None
    if not library.has_avx2():
        return None
    count, at = ctypes.c_int64, ctypes.c_void_p
    for name, result, arguments in (
        ("packed_size", count, [at]),
        ("pack", None, [at, at]),
        ("adam", None, [count, *[at] * 4, *[ctypes.c_float] * 5]),
        ("forward", ctypes.c_int, [at, at, count, at]),
        ("gradient", ctypes.c_int, [at, at, at, count, at, at, at]),
        ("choose", None, [at, count, count, at, at, at]),
        ("packed_layer_size", count, [at]),
        ("pack_layer", None, [at] * 4),
        ("convolve", ctypes.c_int, [at, at, count, at, at]),
        ("convolve_back", ctypes.c_int, [at, at, count, *[at] * 6]),
        ("winograd", ctypes.c_int, [at, at, count, at, at, at]),
        ("winograd_back", ctypes.c_int, [at, at, count, *[at] * 6]),
        ("normed_work_size", count, [at]),
        ("normed_refresh", None, [at, count]),
        ("normed_forward", None, [at, at, at, ctypes.c_float, at]),
        ("normed_backward", None, [at] * 5),
        ("atom_chances", None, [at, count, count, ctypes.c_float, at]),
        ("project_atoms", None, [at, at, at, count, count, ctypes.c_float, at]),
    ):
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
