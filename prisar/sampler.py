"""Guided sampling with one set of networks: a model's own, or those that a LoRA makes of them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from diffusers import SchedulerMixin
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

from prisar.conditioning import Geometry, encode_geometry
from prisar.core.cloud import Prior
from prisar.core.label import Label
from prisar.core.mesh import Mesh
from prisar.models.compact import CompactBackbone, Condition
from prisar.models.encoder import PointEncoder
from prisar.models.fusion import Fusion
from prisar.prior.window import Window
from prisar.profile import DataProfile
from prisar.simulator import Simulator

FEATHER_PX = 4


class Request(NamedTuple):
    label: Label
    generator: torch.Generator | None


@dataclass(frozen=True)
class Sampler:
    profile: DataProfile
    simulator: Simulator
    encoder: PointEncoder
    fusion: Fusion
    backbone: CompactBackbone
    scheduler: SchedulerMixin

    @property
    def batch_size(self) -> int:
        """On a CPU, small enough to stay in the cache."""
        rows, columns = self.simulator.grid.shape
        return max(1, (16 if self.backbone.device.type == "cpu" else 256) * 128**2 // (rows * columns))

    @torch.no_grad()
    def draw(
        self, requests: Sequence[Request], mesh: Mesh | None, steps: int, guidance: float
    ) -> list[tuple[np.ndarray, Prior]]:
        """One batch of chips as the training data stored them, each with its prior."""
        simulator, grid = self.simulator, self.simulator.grid
        window = simulator.window_with(mesh) if mesh else simulator.window
        scenes = [(simulator.place(label.target, mesh), grid.view(label)) for label, _ in requests]
        geometry = encode_geometry(simulator, self.encoder, scenes, window)

        device = self.backbone.device
        levels, noise = [], []
        for label, generator in requests:
            levels.append(self.profile.draw_level(label, generator))
            noise.append(randn_tensor((1, *grid.shape), generator, device, torch.float32))
        level = torch.tensor(levels, device=device)
        text = self.backbone.encode_text([label for label, _ in requests], [view for _, view in scenes])
        condition = self._condition(text, geometry, level.to(text), guided=guidance != 1)
        sample = self._denoise(torch.stack(noise), condition, window, steps, guidance)

        amplitudes = self.backbone.decode(sample, level)[:, 0] * self.profile.config.full_scale
        amplitudes = grid.to_stored(amplitudes.clamp(max=self.profile.config.ceiling).cpu().numpy())
        return [
            (self.profile.radiometry.to_stored(amplitude), prior.stored_as(grid))
            for amplitude, prior in zip(amplitudes, geometry.priors, strict=True)
        ]

    def _condition(self, text: Tensor, geometry: Geometry, level: Tensor, guided: bool) -> Condition:
        """If guided, each row comes again in the second half with empty text and an empty cloud."""
        vectors, maps = geometry.vectors, geometry.maps
        if guided:
            text, level = torch.cat([text, self.backbone.empty_text().expand_as(text)]), level.repeat(2)
            vectors, maps = (torch.cat([x, torch.zeros_like(x)]) for x in (vectors, maps))
        maps = maps.contiguous(memory_format=torch.channels_last)
        return Condition(self.fusion(text, vectors), maps, level, level.new_zeros(len(level), 3))

    def _denoise(self, sample: Tensor, condition: Condition, window: Window, steps: int, guidance: float) -> Tensor:
        count, inside = len(sample), (..., *window.slices)
        blend = _feather(window, self.simulator.grid.shape).to(condition.level)
        scheduler = copy.deepcopy(self.scheduler)  # it keeps state between steps, which concurrent calls must not share
        scheduler.set_timesteps(steps, device=sample.device)
        for timestep, sigma in zip(scheduler.timesteps, scheduler.sigmas, strict=False):
            noisy, sigmas = sample.to(blend), torch.full_like(condition.level, float(sigma))
            target = self.backbone(noisy[inside].repeat(len(sigmas) // count, 1, 1, 1), sigmas, condition)
            if guidance != 1:
                target = torch.lerp(target[count:], target[:count], guidance)  # eq. 19
            velocity = self.backbone.predict_clutter(noisy, sigmas[:count], condition.level[:count])
            velocity[inside] = torch.lerp(velocity[inside], target, blend)
            sample = scheduler.step(velocity.float(), timestep, sample).prev_sample
        return sample


def _feather(window: Window, shape: tuple[int, int]) -> Tensor:
    """The window's share (rows, columns) of the velocity: 1, fading towards each edge that has clutter beyond it."""
    ramps = []
    for span, size in zip(window.slices, shape, strict=True):
        start = span.start if span.start else -FEATHER_PX
        stop = span.stop if span.stop < size else size + FEATHER_PX
        pixels = torch.arange(span.start, span.stop) + 0.5
        ramps.append((torch.minimum(pixels - start, stop - pixels) / FEATHER_PX).clamp(max=1))
    return torch.outer(*ramps)
