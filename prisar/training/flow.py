"""The generator's batches and its flow-matching loss."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from prisar.core.chip import ChipSet
from prisar.models.compact import Condition
from prisar.pipeline import PriSARPipeline
from prisar.training.augmentation import Augmentation, distort
from prisar.training.bank import PriorBank

AUGMENTATION = Augmentation(turn_share=0.7, shift_px=3, log_gain=0.3)
BATCH = 24
EMPTY_SHARE = 0.1  # of the batch has no text and no cloud, for guidance
ANCHOR_SHARE = 0.1  # has the image feature, which sampling never has
TARGET_WEIGHT = 3.0  # extra, on the target's pixels: most of a window is speckle that needs little learning
CORNER_PX = 24


def clutter_level(windows: Tensor) -> Tensor:
    """The mean square-root amplitude (B,) down the sides of windows (B, 1, H, W)."""
    return torch.cat([windows[..., :6], windows[..., -6:]], dim=-1).sqrt().mean(dim=(1, 2, 3)).clamp(min=1e-3)


class FlowObjective:
    """Call it for the loss of a random batch."""

    def __init__(self, pipe: PriSARPipeline, chips: ChipSet, amplitudes: Tensor) -> None:
        """`amplitudes` (n, 1, H, W) are the chips' standard images, with full scale at 1."""
        self.pipe, self.amplitudes = pipe, amplitudes
        grid, placements = pipe.simulator.grid, pipe.simulator.placements
        self.labels = chips.labels
        self.bank = PriorBank(pipe.simulator, pipe.encoder, self.labels)
        self.views = [grid.view(label) for label in self.labels]
        self.azimuths_deg = torch.tensor([view.azimuth_deg for view in self.views])
        self.pivots_px = torch.tensor(
            np.array([grid.pivot_px(placements[x.target].offset) for x in self.labels])
        ).float()
        self.aspects = torch.tensor([grid.ground_aspect(view.depression_deg) for view in self.views])

    def __call__(self) -> Tensor:
        chosen = torch.randint(len(self.labels), (BATCH,))
        return self._target_loss(chosen) + 0.2 * self._clutter_loss(chosen)

    def _target_loss(self, chosen: Tensor) -> Tensor:
        backbone, config, device = self.pipe.backbone, self.pipe.profile.config, self.pipe.backbone.device
        distortion = AUGMENTATION.draw(len(chosen))
        window = self.pipe.simulator.window
        amplitude = distort(self.amplitudes[chosen], distortion, window, self.pivots_px[chosen], self.aspects[chosen])
        amplitude = amplitude.clamp(max=config.ceiling / config.full_scale).to(device)
        level = clutter_level(amplitude)
        clean = backbone.encode_image(amplitude, level)

        azimuths_deg = distortion.azimuth_deg(self.azimuths_deg[chosen])
        views = [
            replace(self.views[i], azimuth_deg=az) for i, az in zip(chosen.tolist(), azimuths_deg.tolist(), strict=True)
        ]
        vectors, maps = self.bank(chosen, azimuths_deg, distortion.shift_px)
        text = backbone.encode_text([self.labels[i] for i in chosen], views)
        on_target = F.max_pool2d(maps[:, :3].sum(dim=1, keepdim=True).clamp(max=1), 4)
        weight = 1 + TARGET_WEIGHT * F.interpolate(on_target, scale_factor=4, mode="bilinear")

        draw = torch.rand(len(chosen), device=device)
        given, has_image = (draw > EMPTY_SHARE)[:, None], draw > 1 - ANCHOR_SHARE
        text = torch.where(given, text, backbone.empty_text())
        fused = self.pipe.fusion(text, vectors * given, backbone.image_features(clean), has_image)
        told = torch.stack([distortion.mirror, distortion.turn_deg / 10, 3 * distortion.log_gain], dim=1).to(device)
        condition = Condition(fused, maps * given[..., None, None], level, told)
        noisy, sigma, velocity = _add_noise(clean)
        # Weighting by the prior would bias the rows that are not shown it.
        weight = torch.where(given[..., None, None], weight, 1.0)
        return (weight * (backbone(noisy, sigma, condition) - velocity).square()).mean()

    def _clutter_loss(self, chosen: Tensor) -> Tensor:
        """On one corner of each chip, as far as the corners lie outside the window."""
        window, (height, width) = self.pipe.simulator.window, self.amplitudes.shape[-2:]
        columns = int(np.clip(min(window.left, width - window.left - window.columns), 8, CORNER_PX))
        top, left = (torch.randint(2, (2,)) * torch.tensor([height - CORNER_PX, width - columns])).tolist()
        backbone = self.pipe.backbone
        amplitude = self.amplitudes[chosen, :, top : top + CORNER_PX, left : left + columns].to(backbone.device)
        level = amplitude.sqrt().mean(dim=(1, 2, 3)).clamp(min=1e-3)
        noisy, sigma, velocity = _add_noise(backbone.encode_image(amplitude, level))
        return F.mse_loss(backbone.predict_clutter(noisy, sigma, level), velocity)


def _add_noise(clean: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A noisy sample at a logit-normal level (B,), the level, and the velocity from data to noise."""
    quantiles = (torch.randperm(len(clean)) + torch.rand(len(clean))) / len(clean)  # stratified, for less variance
    sigma = (1.2 * torch.special.ndtri(quantiles.clamp(1e-4, 1 - 1e-4)) + 0.2).sigmoid().to(clean.device)
    noise = torch.randn_like(clean)
    return torch.lerp(clean, noise, sigma.view(-1, 1, 1, 1)), sigma, noise - clean
