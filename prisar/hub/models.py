"""Opening whatever `M` stands for."""

from pathlib import Path

from prisar.adapter import hash_weights
from prisar.pipeline import PriSARPipeline
from prisar.saving import COMPONENTS, INDEX
from prisar.storage.bundled import BUNDLED, bundled
from prisar.training.loop import best_device


def open_model(source: str | Path, lora: str | Path | None = None) -> PriSARPipeline:
    """A folder, a bundled model's name or a Hub id, on the best device."""
    if source in BUNDLED and not Path(source, INDEX).exists():
        source = bundled(str(source))
    pipe = PriSARPipeline.from_pretrained(source)
    if lora:
        pipe.load_lora_weights(lora)
    return pipe.to(best_device())


def public_name(source: str | Path) -> str | None:
    """The name by which others can open a model; a folder has none."""
    if Path(source).is_dir():
        return next((name for name in BUNDLED if bundled(name) == Path(source).resolve()), None)
    return str(source)


def model_digest(pipe: PriSARPipeline) -> str:
    return hash_weights(filter(None, (getattr(pipe, name) for name in COMPONENTS)))
