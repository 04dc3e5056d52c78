"""From a mesh and a view to maps on the image grid."""

import numpy as np

from prisar.core.cloud import Prior
from prisar.core.errors import InputError
from prisar.core.geometry import ImageGrid, Offset, View
from prisar.core.mesh import Mesh
from prisar.prior.rays import scene_of
from prisar.prior.scattering import LIFT_M, PriorSettings, trace

CENTRED, DEFAULT_SETTINGS = Offset(), PriorSettings()


def cast_prior(
    mesh: Mesh, view: View, grid: ImageGrid, offset: Offset = CENTRED, settings: PriorSettings = DEFAULT_SETTINGS
) -> Prior:
    """The prior of one view, as standard images."""
    cloud = trace(mesh, view, grid, settings)
    pixels = grid.body_to_pixel(cloud.points_m, view, offset)
    images = splat(pixels, cloud.energy, np.minimum(cloud.bounce, 3) - 1, (3, *grid.shape))
    return Prior(cloud, images, _shadow(mesh, view, grid, offset))


def splat(pixels: np.ndarray, weights: np.ndarray, layer: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """Share weights (n,) at rows and columns (n, 2) among the four nearest pixels of their layer (n,)."""
    layers, rows, columns = shape[0], shape[1] + 3, shape[2] + 3  # a border takes what falls outside
    row, column = (pixels[:, axis].clip(-1, shape[axis + 1]) + 1 for axis in (0, 1))
    index = (layer.astype(int) * rows + row.astype(int)) * columns + column.astype(int)
    lower, right = weights * (row % 1), column % 1
    upper = weights - lower
    sums = np.bincount(
        np.concatenate([index, index + 1, index + columns, index + columns + 1]),
        np.concatenate([upper * (1 - right), upper * right, lower * (1 - right), lower * right]),
        layers * rows * columns,
    )
    return sums.reshape(layers, rows, columns)[:, 1:-2, 1:-2].astype(np.float32)


def footprint_px(mesh: Mesh, view: View, grid: ImageGrid, offset: Offset) -> np.ndarray:
    """Lowest and highest row and column (2, 2) of the mesh and its shadow."""
    look = view.axes[0]
    shadow_m = mesh.vertices_m - mesh.vertices_m[:, 2:] / look[2] * look
    pixels = grid.body_to_pixel(np.vstack([mesh.vertices_m, shadow_m]), view, offset)
    return np.stack([pixels.min(axis=0), pixels.max(axis=0)])


def check_mesh_fits(name: str, mesh: Mesh, grid: ImageGrid) -> None:
    """Refuse a mesh that is far too large or small for the image, which is nearly always a matter of units."""
    size_m, covered_m = mesh.extent_m.max(), (grid.spacing_m * grid.shape).min()
    if not 2 * grid.spacing_m.max() <= size_m <= 1.5 * covered_m:
        raise InputError(
            f"The mesh of {name} is {size_m:.3g} m long, but the image covers {covered_m:.3g} m in pixels of "
            f"{grid.spacing_m.max():.3g} m. Check the mesh's units and the pixel spacing."
        )


def _shadow(mesh: Mesh, view: View, grid: ImageGrid, offset: Offset) -> np.ndarray:
    low, high = np.ceil(footprint_px(mesh, view, grid, offset)).clip(0, grid.shape).astype(int)
    pixels = np.mgrid[low[0] : high[0], low[1] : high[1]].reshape(2, -1)
    ground_m = grid.pixel_to_ground(pixels.T, view, offset) - LIFT_M * view.axes[0]
    shadow = np.zeros(grid.shape, np.float32)
    shadow[*pixels] = scene_of(mesh).blocked(ground_m, -view.axes[0])
    return shadow
