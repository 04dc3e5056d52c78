"""The compact backbone's text features: fixed codes for words, and cyclic features for angles."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from prisar.core.geometry import View
from prisar.core.label import Label, name_key

HARMONICS = np.array([1, 2, 4])
TARGET_BITS, WORD_BITS = 64, 8
TEXT_FEATURES = TARGET_BITS + 3 * WORD_BITS + 2 * len(HARMONICS) + 1


@lru_cache(maxsize=4096)
def _code(word: str, bits: int) -> np.ndarray:
    """Signs hashed from a word. There is no vocabulary, so a new target changes no weight's shape."""
    digest = hashlib.shake_128(word.encode()).digest(bits // 8)
    return np.unpackbits(np.frombuffer(digest, np.uint8)) * 2.0 - 1


def text_features(labels: Sequence[Label], views: Sequence[View]) -> np.ndarray:
    """(B, TEXT_FEATURES); all zeros stands for the empty prompt."""
    rows = []
    for label, view in zip(labels, views, strict=True):
        words = (label.polarization, label.band, label.resolution_m and f"{label.resolution_m:.2g}")
        phases = HARMONICS * np.radians(view.azimuth_deg)
        parts = [_code(name_key(label.target), TARGET_BITS), *(_code(str(word), WORD_BITS) for word in words)]
        rows.append(np.hstack([*parts, 2 * np.cos(phases), 2 * np.sin(phases), view.depression_deg / 30]))
    return np.array(rows, np.float32)
