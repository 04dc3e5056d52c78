"""Multi-bounce scattering (PriSAR 2.2). docs/prior.md says where it departs from the paper, and why."""

from dataclasses import dataclass

import numpy as np

from prisar.core.cloud import ScatterCloud
from prisar.core.errors import InputError
from prisar.core.geometry import ImageGrid, View
from prisar.core.mesh import Mesh
from prisar.prior.rays import GROUND, NOTHING, Scene, dot, illuminate, scene_of, unit

FORWARD, _, UP = np.eye(3, dtype=np.float32)
LIFT_M = 1e-3  # off a surface, so that a ray does not hit the face that it leaves


@dataclass(frozen=True, kw_only=True)
class PriorSettings:
    """Table 1 of the paper, with its symbols, and then what the paper leaves out."""

    edge_gain: float = 2.0  # alpha_edge
    vertical_gain: float = 2.0  # alpha_vert
    junction_gain: float = 1.6  # alpha_struct
    vertical_threshold: float = 0.3  # tau_vert
    roughness: float = 0.8  # zeta
    absorption_per_m: float = 0.03  # mu
    max_bounces: int = 3  # K_max
    min_energy: float = 0.03  # tau_min
    reflection_spread: float = 0.1  # sigma_reflect; also the specular lobe's width in radians
    probe_m: float = 0.1  # stands in for tau_area, which depends on how finely a mesh is divided
    diffuse_share: float = 0.3
    ground_reflectance: float = 0.25
    rays_per_pixel: float = 2.0  # in cross-range; in range, at least one falls on each pixel of ground

    def __post_init__(self) -> None:
        if not 1 <= self.max_bounces <= 10:
            raise InputError(f"A ray may bounce 1 to 10 times, not {self.max_bounces}.")


def trace(mesh: Mesh, view: View, grid: ImageGrid, settings: PriorSettings) -> ScatterCloud:
    """Follow rays through their bounces, and keep each echo that finds its way back to the radar."""
    scene, look = scene_of(mesh), view.axes[0].astype(np.float32)
    rng = np.random.default_rng(0)  # a prior is a function of its view alone
    ground_m = grid.ground_spacing_m(view.depression_deg)
    pitch_m = np.array([ground_m[1] / settings.rays_per_pixel, min(ground_m[0] * -look[2], ground_m[0] / 2)])
    origins_m, area_m2 = illuminate(mesh, view, pitch_m, rng)

    directions = np.broadcast_to(look, origins_m.shape)
    energy, path_m = np.ones(len(origins_m), np.float32), np.zeros(len(origins_m), np.float32)
    first_m, coherent = origins_m, np.ones(len(origins_m), bool)
    echoes = []
    for bounce in range(1, settings.max_bounces + 1):
        leg_m, face = scene.cast(origins_m, directions)
        alive = np.flatnonzero((face != NOTHING) & (energy > settings.min_energy))
        origins_m, directions, energy, path_m, first_m, coherent, leg_m, face = _rows(
            alive, origins_m, directions, energy, path_m, first_m, coherent, leg_m, face
        )
        hits_m = origins_m + leg_m[:, None] * directions
        if bounce == 1:
            first_m = hits_m
        else:
            path_m, energy = path_m + leg_m, energy * np.exp(-settings.absorption_per_m * leg_m)
        normals = scene.normals.take(face, axis=0)
        normals *= -np.sign(dot(normals, directions))[:, None]
        on_ground = face == GROUND
        energy = energy * _response(scene, hits_m, normals, on_ground, settings)
        origins_m = hits_m + LIFT_M * normals
        mirrored = directions - 2 * dot(directions, normals)[:, None] * normals  # eq. 6

        echo = energy * _backscatter(normals, mirrored, coherent, look, settings)
        # Bare ground is clutter, which is not the target's to give.
        heard = np.flatnonzero((echo > 1e-4) & ~(on_ground & (bounce == 1)))
        if bounce > 1:
            heard = heard[~scene.blocked(origins_m[heard], -look)]
        # Range is half the whole path; across it, an echo lies midway between its first and last hit.
        centres_m = (first_m[heard] + hits_m[heard] + path_m[heard, None] * look) / 2
        echoes.append((centres_m, echo[heard] * area_m2, np.full(len(heard), bounce, np.uint8)))

        if bounce < settings.max_bounces:
            diffuse = (rng.random(len(face)) < settings.diffuse_share) & ~on_ground
            mirrored[diffuse] = roughen(mirrored[diffuse], normals[diffuse], settings, rng)
            directions, coherent = mirrored, coherent & ~diffuse
    return ScatterCloud(*(np.concatenate(column) for column in zip(*echoes, strict=True)))


def _rows(kept: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    return [array.take(kept, axis=0) for array in arrays]


def roughen(mirrored: np.ndarray, normals: np.ndarray, settings: PriorSettings, rng: np.random.Generator) -> np.ndarray:
    """Eq. 7, with the rays (n, 3) that it sends into the surface folded back out."""
    noise = settings.roughness * rng.uniform(-1, 1, mirrored.shape)
    directions = unit(mirrored + noise + rng.normal(0, settings.reflection_spread, mirrored.shape))
    return directions - 2 * np.minimum(dot(directions, normals), 0)[:, None] * normals


def _backscatter(
    normals: np.ndarray, mirrored: np.ndarray, coherent: np.ndarray, look: np.ndarray, settings: PriorSettings
) -> np.ndarray:
    """The share (n,) sent to the radar: Lambert's law, plus a specular lobe that holds the rest."""
    facing = np.maximum(-normals @ look, 0)
    sharpness = settings.reflection_spread**-2
    lobe = sharpness / 2 * np.exp(np.maximum(sharpness * (-mirrored @ look - 1), -30)) * (facing > 0)
    # A ray that has been scattered would find the narrow lobe only by chance, as a spark in the map.
    return np.where(coherent, settings.diffuse_share * facing + (1 - settings.diffuse_share) * lobe, facing)


def _response(
    scene: Scene, hits_m: np.ndarray, normals: np.ndarray, on_ground: np.ndarray, settings: PriorSettings
) -> np.ndarray:
    """Eq. 5 (n,). Four probes aim at the surface about each hit: past an edge they overshoot, and at a
    concave junction they stop short."""
    response = np.full(len(hits_m), settings.ground_reflectance, np.float32)
    hits_m, normals = hits_m[~on_ground], normals[~on_ground]
    level = np.abs(normals[:, 2:]) > 0.999
    along = unit(np.cross(normals, np.where(level, FORWARD, UP)))
    across = np.cross(normals, along)
    probes = (np.stack([along, -along, across, -across]) - normals) * np.float32(np.sqrt(0.5))
    reach_m, _ = scene.cast(np.tile(hits_m + settings.probe_m * normals, (4, 1)), probes.reshape(-1, 3))
    reach = reach_m.reshape(4, -1) / (np.sqrt(2) * settings.probe_m)
    response[~on_ground] = (
        np.where(reach.max(axis=0) > 1.5, settings.edge_gain, 1)
        * np.where(np.abs(normals[:, 2]) < settings.vertical_threshold, settings.vertical_gain, 1)
        * np.where(reach.min(axis=0) < 0.9, settings.junction_gain, 1)
    )
    return response
