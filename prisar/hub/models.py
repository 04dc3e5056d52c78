"""Opening whatever `M` stands for."""

import hashlib
from pathlib import Path

from safetensors.torch import save

from prisar.pipeline import PriSARPipeline
from prisar.saving import COMPONENTS, INDEX
from prisar.storage.bundled import BUNDLED, bundled
from prisar.training.loop import best_device


def open_model(source: str | Path) -> PriSARPipeline:
    """A folder, a bundled model's name or a Hub id, on the best device."""
    if source in BUNDLED and not Path(source, INDEX).exists():
        source = bundled(str(source))
    return PriSARPipeline.from_pretrained(source).to(best_device())


def weights_digest(pipe: PriSARPipeline) -> str:
    digest = hashlib.sha256()
    for name in COMPONENTS:
        digest.update(save({key: value.contiguous() for key, value in getattr(pipe, name).state_dict().items()}))
    return digest.hexdigest()
