"""Simulated sets of chips."""

from collections.abc import Iterable

import numpy as np

from prisar.core.chip import Chip, ChipSet, Radiometry
from prisar.core.geometry import ImageGrid, Offset
from prisar.core.label import Label
from prisar.core.mesh import Mesh
from prisar.prior.imaging import simulate_amplitude
from prisar.prior.projection import cast_prior
from prisar.targets.variation import with_fittings
from prisar.targets.vehicles import VEHICLES

EXAMPLE_TARGETS = ("2S1", "BMP2", "BTR70", "T72")


def simulate_chips(
    meshes: dict[str, Mesh], azimuths_deg: Iterable[float], depression_deg: float, grid: ImageGrid, seed: int
) -> ChipSet:
    """8-bit chips of each mesh at each azimuth, imperfectly centred and with a gain that varies."""
    rng, radiometry, chips = np.random.default_rng(seed), Radiometry(), []
    for azimuth_deg in azimuths_deg:
        for target, mesh in meshes.items():
            label = Label(
                target=target,
                azimuth_deg=float(azimuth_deg),
                depression_deg=depression_deg,
                polarization="HH",
                band="X",
                resolution_m=0.3,
            )
            offset = Offset(range_m=rng.normal(0, 0.1), cross_range_m=rng.normal(0, 0.1))
            amplitude = simulate_amplitude(cast_prior(mesh, grid.view(label), grid, offset), grid, 0.3, rng)
            pixels = radiometry.to_stored(amplitude * rng.lognormal(np.log(28), 0.4))
            chips.append(Chip(grid.to_stored(pixels), label, source="simulated"))
    return ChipSet(chips, grid, radiometry)


def example_chips(for_testing: bool = False) -> ChipSet:
    """Four vehicles with fittings that their meshes lack: every 72 degrees, or every 4 to test on."""
    rng = np.random.default_rng(7)
    meshes = {target: with_fittings(VEHICLES[target](), rng) for target in EXAMPLE_TARGETS}
    grid = ImageGrid(range_px=96, cross_range_px=96)
    if for_testing:
        return simulate_chips(meshes, range(1, 360, 4), 15.0, grid, seed=2)
    return simulate_chips(meshes, range(10, 360, 72), 17.0, grid, seed=1)
