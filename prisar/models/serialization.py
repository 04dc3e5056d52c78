"""Point clouds as sequences along space-filling curves (Point Transformer V3, section 4.1)."""

from functools import cache

import numpy as np

CURVE_BITS = 6  # cells wrap beyond 64 a side, which only makes a few neighbours distant ones
CURVES = ("z", "hilbert", "z-transposed", "hilbert-transposed")


def _interleave(axes: list[np.ndarray]) -> np.ndarray:
    code = np.zeros_like(axes[0])
    for bit in reversed(range(CURVE_BITS)):
        for axis in axes:
            code = code << 1 | axis >> bit & 1
    return code


def _hilbert(axes: list[np.ndarray]) -> np.ndarray:
    """Skilling's transform ("Programming the Hilbert curve", 2004) from coordinates to curve position."""
    for bit in range(CURVE_BITS - 1, 0, -1):
        below = (1 << bit) - 1
        for i in range(3):
            is_set = axes[i] >> bit & 1
            swap = (axes[0] ^ axes[i]) & below * (1 - is_set)
            axes[0] = axes[0] ^ swap ^ below * is_set
            if i:
                axes[i] = axes[i] ^ swap
    code = _interleave(axes)  # a Gray code, undone below
    for shift in (1, 2, 4, 8, 16):
        code ^= code >> shift
    return code


@cache
def _table(curve: str) -> np.ndarray:
    axes = list(np.indices((1 << CURVE_BITS,) * 3, dtype=np.int32))
    return _hilbert(axes) if curve == "hilbert" else _interleave(axes)


def curve_position(cells: np.ndarray, curve: str) -> np.ndarray:
    """Position (n,) along a curve of integer cells (n, 3)."""
    x, y, z = ((cells + (1 << CURVE_BITS - 1)) % (1 << CURVE_BITS)).T
    name, _, transposed = curve.partition("-")
    return _table(name)[(y, x, z) if transposed else (x, y, z)]


def patch_slots(cells: np.ndarray, cloud: np.ndarray, curve: str, patch_size: int) -> np.ndarray:
    """Each point's slot (n,) in a row of patches. `cloud` (n,) is sorted; no patch holds two clouds."""
    counts = np.bincount(cloud)
    padding = -counts % patch_size
    slots = np.empty(len(cloud), int)
    slots[np.lexsort((curve_position(cells, curve), cloud))] = np.arange(len(cloud))
    return slots + (np.cumsum(padding) - padding)[cloud]


def group_cells(cells: np.ndarray, cloud: np.ndarray | int = 0) -> tuple[np.ndarray, np.ndarray]:
    """One member (m,) of each occupied cell, in order of cloud, and each point's cell (n,)."""
    x, y, z = (cells + (1 << 13)).T
    _, member, group = np.unique(((cloud << 14 | x) << 14 | y) << 14 | z, return_index=True, return_inverse=True)
    return member, group
