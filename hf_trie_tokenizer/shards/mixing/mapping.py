"""Creates memory maps that hold no file descriptor.

Before Python 3.13, each `mmap.mmap` keeps a descriptor open. A shuffled dataset reads from every
shard at once. Under the usual limit of 1,024 descriptors, it would have to map a file again for
most documents.
"""

import ctypes
import mmap
import os
import sys
import weakref
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

if sys.platform != "win32":
    _LIBC = ctypes.CDLL(None, use_errno=True)
    _REGION = (ctypes.c_void_p, ctypes.c_size_t)
    _LIBC.mmap.argtypes = (*_REGION, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64)
    _LIBC.mmap.restype = ctypes.c_void_p
    _LIBC.munmap.argtypes, _LIBC.madvise.argtypes = _REGION, (*_REGION, ctypes.c_int)


def mapped_bytes(file: BinaryIO, *, is_random: bool) -> NDArray[Any]:
    """Maps a whole file as a read-only byte array, which stays valid after the file is closed.

    `is_random` turns off the system's read-ahead, which would fetch documents that are not needed.
    """
    if sys.platform == "win32":  # On Windows a map holds a handle, and handles are not scarce.
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    size = os.fstat(file.fileno()).st_size
    address = _LIBC.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)
    if address == ctypes.c_void_p(-1).value:
        raise OSError(code := ctypes.get_errno(), os.strerror(code), file.name)
    if is_random:
        _LIBC.madvise(address, size, mmap.MADV_RANDOM)
    region = (ctypes.c_uint8 * size).from_address(address)
    # Every array that views the region keeps it alive. The region is not unmapped at exit, because
    # a thread may still be reading it then.
    weakref.finalize(region, _LIBC.munmap, address, size).atexit = False
    return np.frombuffer(memoryview(region).toreadonly(), np.uint8)
