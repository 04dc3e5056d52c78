"""From meshes and views to what the backbone is given: the pooled vector and the maps."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from prisar.core.cloud import Prior
from prisar.core.geometry import View
from prisar.models.encoder import PointEncoder, Voxels
from prisar.prior.imaging import over_clutter
from prisar.prior.projection import splat
from prisar.prior.window import Window
from prisar.simulator import Placement, Simulator


class Geometry(NamedTuple):
    priors: list[Prior]
    vectors: Tensor  # (B, 64)
    maps: Tensor  # (B, 10, rows, columns): three bounces, shadow, two body coordinates, four encoded channels


@torch.no_grad()
def encode_geometry(
    simulator: Simulator, encoder: PointEncoder, scenes: Sequence[tuple[Placement, View]], window: Window
) -> Geometry:
    """Cast and encode each distinct scene once."""
    distinct = {scene: index for index, scene in enumerate(dict.fromkeys(scenes))}

    def cast(scene: tuple[Placement, View]) -> tuple[Prior, Voxels]:
        prior = simulator(*scene)
        return prior, encoder.grid_sample(prior.cloud, scene[1])

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # Embree releases the GIL
        priors, clouds = zip(*pool.map(cast, distinct), strict=True)
    vectors, features = encoder(clouds)
    by_cloud = features.float().cpu().split([len(voxels.cells) for voxels in clouds])
    maps = [
        _maps(simulator, *scene, window, prior, voxels, encoded.numpy())
        for scene, prior, voxels, encoded in zip(distinct, priors, clouds, by_cloud, strict=True)
    ]
    order = [distinct[scene] for scene in scenes]
    return Geometry([priors[i] for i in order], vectors[order], torch.from_numpy(np.stack(maps)).to(vectors)[order])


def _maps(
    simulator: Simulator,
    placement: Placement,
    view: View,
    window: Window,
    prior: Prior,
    voxels: Voxels,
    features: np.ndarray,
) -> np.ndarray:
    grid, (mesh, offset) = simulator.grid, placement
    energy = np.log1p(over_clutter(prior.bounce_images[:, *window.slices], grid)) / 2

    # Where each pixel lies on the target's plan, so that a detail learned at one azimuth turns with it.
    ground_m = grid.pixel_to_ground(np.moveaxis(np.mgrid[*window.slices], 0, -1), view, offset)
    plan = np.moveaxis(ground_m[..., :2], -1, 0) * (2 / mesh.extent_m[:2].clip(1.0))[:, None, None]
    plan = plan * np.exp(-(plan[0] ** 2 / 4 + plan[1] ** 2 / 8))

    pixels = grid.body_to_pixel(voxels.points_m, view, offset) - [window.top, window.left]
    weights = np.vstack([features.T, np.ones(len(features))]) * voxels.strength**2
    layers = np.repeat(np.arange(len(weights)), len(features))
    sums = splat(
        np.tile(pixels, (len(weights), 1)), weights.ravel(), layers, (len(weights), window.rows, window.columns)
    )
    return np.concatenate(
        [energy, prior.shadow[None, *window.slices], plan, sums[:-1] / (sums[-1] + 0.1)], dtype=np.float32
    )
