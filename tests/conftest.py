import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import trimesh
from helpers import small_set
from hub_stand_in import TOKEN, Hub
from hypothesis import settings

import prisar
from prisar.data.writing import write_chips
from prisar.targets.shapes import box
from prisar.targets.vehicles import VEHICLES

# The Hub's clients read these as they are imported. No test reaches the real Hub, or the user's token or cache.
HUB, HUB_HOME = Hub(), TemporaryDirectory()
for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
    del os.environ[name]
os.environ |= {
    "HF_ENDPOINT": HUB.url,
    "HF_HOME": HUB_HOME.name,
    "HF_TOKEN": TOKEN,
    "HF_HUB_DISABLE_XET": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def hub():
    return HUB


@pytest.fixture(scope="session")
def mstar():
    return prisar.PriSARPipeline.from_pretrained(prisar.bundled("mstar"))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("PRISAR_TEST_DATA", "missing"), "mstar10")
    if not folder.is_dir():
        pytest.skip("PRISAR_TEST_DATA names no folder with mstar10 in it")
    return folder.resolve()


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


@pytest.fixture(scope="session")
def lora(tmp_path_factory):
    """Of mstar, on another grid, for one target that it knows and one that it does not."""
    folder = tmp_path_factory.mktemp("lora")
    (folder / "meshes").mkdir()
    trimesh.creation.box((5, 3, 2)).export(folder / "meshes/shed.stl")
    chips = small_set(range(0, 360, 90), 0, {"Shed": box((0, 0, 1), (5, 3, 2)), "T72": VEHICLES["T72"]()})
    options = {"meshes": folder / "meshes", "steps": 6, "terms": "Ours <b>|`x`"}
    prisar.train(chips, out=folder / "lora", start_from="mstar", as_lora=True, **options)
    return folder / "lora"
