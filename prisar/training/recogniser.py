"""Training a recogniser, and asking it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from prisar.core.chip import ChipSet, central_crop
from prisar.core.label import name_key
from prisar.models.recogniser import Recogniser, azimuth_features, azimuth_from
from prisar.training.augmentation import Augmentation, distort_middle
from prisar.training.loop import Budget, best_device, optimise, seeded

BATCH = 64
GENERATED_SHARE = 0.75
MARGIN_PX = 8  # kept about the crop, for turns and shifts


class Examples(NamedTuple):
    amplitudes: Tensor  # (n, 1, H, W) standard images, with full scale at 1
    classes: Tensor  # (n,)
    azimuths_deg: Tensor  # (n,) in the standard convention
    aspects: Tensor  # (n,) a pixel's length over its width, on the ground


@dataclass(frozen=True)
class Framing:
    """How chips are shown to a recogniser. It is fixed by the real training chips, for every set alike."""

    targets: list[str]
    crop_px: tuple[int, int]
    full_scale: float

    @classmethod
    def of(cls, train: ChipSet) -> Self:
        """A central crop of 64 pixels, or more if the bright parts of the targets need it."""
        reaches_px = []
        for amplitude in train.amplitudes():
            smooth = ndimage.uniform_filter(amplitude, 5)
            bright = np.argwhere(smooth >= (smooth.max() + np.median(smooth)) / 2)
            reaches_px.append(np.abs(bright - np.array(amplitude.shape) / 2).max(axis=0))
        needed_px = 16 * np.ceil(np.quantile(reaches_px, 0.9, axis=0) * 2.4 / 16)
        rows, columns = np.minimum(needed_px.clip(64), train.grid.shape).astype(int).tolist()
        return cls([name_key(target) for target in train.targets], (rows, columns), train.full_scale)

    def examples(self, chips: ChipSet) -> Examples:
        grid = chips.grid
        rows, columns = np.minimum(np.add(self.crop_px, 2 * MARGIN_PX), grid.shape).tolist()
        views = [grid.view(label) for label in chips.labels]
        return Examples(
            torch.from_numpy(chips.amplitudes((rows, columns)))[:, None].div_(self.full_scale),
            torch.tensor([self.targets.index(name_key(label.target)) for label in chips.labels]),
            torch.tensor([view.azimuth_deg for view in views]),
            torch.tensor([grid.ground_aspect(view.depression_deg) for view in views]),
        )


def train_recogniser(
    framing: Framing,
    real: Examples,
    generated: Examples | None,
    augmentation: Augmentation,
    *,
    steps: int,
    seed: int,
    title: str,
    checkpoint: Path | None = None,
) -> Recogniser:
    """Generated chips take the place of real ones in each batch, so every arm has the same budget."""
    with seeded(seed):
        model = Recogniser(len(framing.targets)).to(best_device())
    made_up = round(GENERATED_SHARE * BATCH)
    sources = [(real, BATCH)] if generated is None else [(real, BATCH - made_up), (generated, made_up)]

    def next_loss() -> Tensor:
        parts = [_draw(examples, count, framing, augmentation) for examples, count in sources]
        images, classes, azimuths_deg = (torch.cat(part).to(best_device()) for part in zip(*parts, strict=True))
        logits, angles = model(images)
        return F.cross_entropy(logits, classes, label_smoothing=0.1) + 2 * F.mse_loss(
            angles, azimuth_features(azimuths_deg)
        )

    optimise(
        model,
        next_loss,
        Budget(steps=steps),
        title=title,
        learning_rate=0.025,
        weight_decay=0.2,
        seed=seed,
        checkpoint=checkpoint,
    )
    return model


@torch.no_grad()
def recognise(model: Recogniser, framing: Framing, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The class (n,) and azimuth (n,) that the model reads."""
    crops = torch.from_numpy(central_crop(examples.amplitudes.numpy(), framing.crop_px))
    logits, angles = map(torch.cat, zip(*(model(batch.to(best_device())) for batch in crops.split(128)), strict=True))
    return logits.argmax(dim=1).cpu().numpy(), azimuth_from(angles).cpu().numpy()


def _draw(
    examples: Examples, count: int, framing: Framing, augmentation: Augmentation
) -> tuple[Tensor, Tensor, Tensor]:
    chosen, distortion = torch.randint(len(examples.classes), (count,)), augmentation.draw(count)
    # Nearest pixels keep the speckle sharp, and do as well as interpolating.
    images = distort_middle(
        examples.amplitudes[chosen], distortion, framing.crop_px, examples.aspects[chosen], "nearest"
    )
    return (
        augmentation.roughen(images),
        examples.classes[chosen],
        distortion.azimuth_deg(examples.azimuths_deg[chosen]),
    )
