"""Embree, in whole arrays."""

from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np
from embreex import mesh_construction, rtcore_scene

from prisar.core.geometry import View
from prisar.core.mesh import Mesh

MAX_RAYS = 400_000
GROUND, NOTHING = -2, -1  # in place of a face's index


class Scene:
    """A mesh on the endless ground plane z = 0."""

    def __init__(self, mesh: Mesh) -> None:
        corners = mesh.vertices_m[mesh.faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        # Two rows more, so that GROUND and NOTHING index the ground's normal.
        self.normals = np.vstack([unit(normals), [[0, 0, 1]] * 2]).astype(np.float32)
        self._embree = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self._embree, corners.astype(np.float32))
        self.blocked(np.zeros((1, 3)), np.array([0, 0, 1]))  # Embree builds on first use, which threads must not race

    def cast(self, origins_m: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distance (n,) to the first hit along unit directions, and its face (n,), GROUND or NOTHING."""
        origins_m, directions = _as_rays(origins_m, directions)
        hits = self._embree.run(origins_m, directions, output=1)
        to_mesh_m = np.where(hits["primID"] >= 0, hits["tfar"], np.inf)
        down = directions[:, 2] < -1e-6
        to_ground_m = np.where(down, np.maximum(origins_m[:, 2], 0) / np.where(down, -directions[:, 2], 1), np.inf)
        return np.minimum(to_mesh_m, to_ground_m), np.where(to_ground_m < to_mesh_m, GROUND, hits["primID"])

    def blocked(self, origins_m: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Whether (n,) the mesh lies in the way."""
        return self._embree.run(*_as_rays(origins_m, direction), query="OCCLUDED") >= 0


_SCENES: WeakKeyDictionary[Mesh, Scene] = WeakKeyDictionary()
_BUILDING = Lock()


def scene_of(mesh: Mesh) -> Scene:
    """Built once, and kept for as long as the mesh is."""
    with _BUILDING:
        if mesh not in _SCENES:
            _SCENES[mesh] = Scene(mesh)
        return _SCENES[mesh]


def illuminate(mesh: Mesh, view: View, spacing_m: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Origins (n, 3) of parallel stratified rays, and the area that each stands for.

    They cover the mesh and its mirror image in the ground, which is where a ray aims that hits the ground
    first. `spacing_m` (2,) is their pitch in cross-range and across the slant plane.
    """
    seen_m = np.vstack([mesh.vertices_m, mesh.vertices_m * [1, 1, -1]]) @ view.axes.T
    low_m, size_m = seen_m.min(axis=0), np.ptp(seen_m, axis=0)[1:]
    counts = size_m / spacing_m
    counts = np.ceil(counts / max(1, np.sqrt(counts.prod() / MAX_RAYS))).clip(1).astype(int)
    cells = np.indices(counts).reshape(2, -1).T
    across_m = low_m[1:] + (cells + rng.random(cells.shape)) * size_m / counts
    starts_m = across_m @ view.axes[1:]
    # Slide each ray back until it starts above the mesh, and so above the ground.
    back_m = (mesh.vertices_m[:, 2].max() + 0.1 - starts_m[:, 2]) / -view.axes[0, 2]
    return (starts_m - back_m[:, None] * view.axes[0]).astype(np.float32), float(size_m.prod() / len(cells))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(dot(vectors, vectors)), 1e-20)[..., None]


def _as_rays(origins_m: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    directions = np.broadcast_to(directions, origins_m.shape)
    return np.ascontiguousarray(origins_m, np.float32), np.ascontiguousarray(directions, np.float32)
