"""Encoded priors for training. The encoder is frozen, so each is computed once, when it is first needed."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from prisar.conditioning import encode_geometry
from prisar.core.geometry import View
from prisar.core.label import Label
from prisar.data.coverage import observations
from prisar.models.encoder import PointEncoder
from prisar.simulator import Placement, Simulator

STEP_DEG = 2


class PriorBank:
    def __init__(self, simulator: Simulator, encoder: PointEncoder, labels: Sequence[Label]) -> None:
        self.simulator, self.encoder = simulator, encoder
        self._chips = {
            index: (simulator.placements[observation.target], observation.depression_deg or 0.0)
            for observation, indices in observations(labels).items()
            for index in indices
        }
        self._encoded: dict[tuple[Placement, View], tuple[Tensor, Tensor]] = {}

    def __call__(self, chips: Tensor, azimuths_deg: Tensor, shifts_px: Tensor) -> tuple[Tensor, Tensor]:
        """Vectors and maps for chips (B,) by index, seen from standard azimuths (B,) and shifted (B, 2)."""
        rounded_deg = (azimuths_deg / STEP_DEG).round() * STEP_DEG % 360
        scenes = []
        for chip, azimuth_deg in zip(chips.tolist(), rounded_deg.tolist(), strict=True):
            placement, depression_deg = self._chips[chip]
            scenes.append((placement, View(azimuth_deg=azimuth_deg, depression_deg=depression_deg)))
        if new := [scene for scene in scenes if scene not in self._encoded]:
            geometry = encode_geometry(self.simulator, self.encoder, new, self.simulator.window)
            self._encoded.update(zip(new, zip(geometry.vectors, geometry.maps.half(), strict=True), strict=True))
        vectors, maps = zip(*(self._encoded[scene] for scene in scenes), strict=True)
        shifted = [
            F.pad(x, (right, -right, down, -down)) for x, (down, right) in zip(maps, shifts_px.tolist(), strict=True)
        ]
        return torch.stack(vectors), torch.stack(shifted).float()
