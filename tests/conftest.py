import os
from pathlib import Path

import pytest
from hypothesis import settings

import prisar
from prisar.core.geometry import ImageGrid
from prisar.data.writing import write_chips
from prisar.prior.example import simulate_chips
from prisar.targets.vehicles import VEHICLES

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def mstar():
    return prisar.PriSARPipeline.from_pretrained(prisar.bundled("mstar"))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("PRISAR_TEST_DATA", "missing"), "mstar10")
    if not folder.is_dir():
        pytest.skip("PRISAR_TEST_DATA names no folder with mstar10 in it")
    return folder


def small_set(azimuths_deg, seed):
    grid = ImageGrid(range_px=49, cross_range_px=42, range_spacing_m=0.4, cross_range_spacing_m=0.3)
    return simulate_chips({name: VEHICLES[name]() for name in ("D7", "T72")}, azimuths_deg, 30.0, grid, seed)


@pytest.fixture(scope="session")
def few_chips():
    return small_set(range(0, 360, 90), seed=0)


@pytest.fixture(scope="session")
def test_chips():
    return small_set(range(5, 360, 20), seed=1)


@pytest.fixture
def chip_folder(few_chips, tmp_path):
    write_chips(few_chips.chips, few_chips.grid, few_chips.radiometry, tmp_path / "given")
    return tmp_path / "given"
