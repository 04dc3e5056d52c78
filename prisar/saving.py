"""A pipeline's folder: loading it without running its code, and the stubs that diffusers' own loader needs."""

import json
from pathlib import Path
from typing import Any

import diffusers
import torch
from huggingface_hub import snapshot_download

from prisar.core.errors import InputError
from prisar.models.compact import CompactBackbone
from prisar.models.encoder import PointEncoder
from prisar.models.fusion import Fusion
from prisar.profile import DataProfile
from prisar.simulator import Simulator

INDEX = "model_index.json"
# The profile comes first, since it checks the format version.
COMPONENTS = {
    "profile": DataProfile,
    "simulator": Simulator,
    "encoder": PointEncoder,
    "fusion": Fusion,
    "backbone": CompactBackbone,
}


def make_scheduler() -> diffusers.SchedulerMixin:
    """A second-order solver: as few Euler steps would smooth the speckle."""
    return diffusers.UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True)


def load_network(folder: Path, name: str, dtype: torch.dtype = torch.float32) -> Any:
    return COMPONENTS[name].from_pretrained(folder / name, torch_dtype=dtype, use_safetensors=True)


def load_components(
    source: str | Path,
    dtype: torch.dtype | None = None,
    torch_dtype: torch.dtype | None = None,
    trust_remote_code: bool = False,  # accepted as diffusers does, and never needed
    **hub_options: Any,
) -> dict[str, Any]:
    folder = Path(source)
    if not folder.is_dir():
        if isinstance(source, Path) or source.count("/") != 1 or folder.parent.exists():
            raise InputError(f"There is no model at {source}. Give its folder, a Hub id or a bundled model.")
        try:
            folder = Path(snapshot_download(source, allow_patterns=["*.json", "*.safetensors"], **hub_options))
        except (OSError, ValueError) as error:
            raise InputError(f"{source} is not a folder, and the Hub did not give it: {error}") from error
    if not (folder / INDEX).is_file():
        raise InputError(f"{source} has no {INDEX}. Give the folder that `train` wrote, or the `model` of a `fill`.")
    try:
        components = {name: load_network(folder, name, dtype or torch_dtype or torch.float32) for name in COMPONENTS}
        scheduler = getattr(diffusers, json.loads((folder / INDEX).read_text())["scheduler"][1])
        return components | {"scheduler": scheduler.from_pretrained(folder / "scheduler")}
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{source} is damaged, or is not a PriSAR model: {error}") from error


def write_import_stubs(folder: Path) -> None:
    """Let `DiffusionPipeline.from_pretrained` find our classes, which it looks for in files of the model."""
    index = json.loads((folder / INDEX).read_text())
    index["_class_name"] = ["pipeline", "PriSARPipeline"]
    index.pop("_name_or_path", None)
    (folder / INDEX).write_text(json.dumps(index, indent=2) + "\n")
    (folder / "pipeline.py").write_text("from prisar import PriSARPipeline  # noqa: F401\n")
    for name in COMPONENTS:
        module, class_name = index[name]
        (folder / name / f"{module}.py").write_text(f"from {module} import {class_name}  # noqa: F401\n")
        # diffusers notes the folder that a component came from, which is no one else's business.
        config = json.loads((folder / name / "config.json").read_text())
        config.pop("_name_or_path", None)
        (folder / name / "config.json").write_text(json.dumps(config, indent=2) + "\n")
