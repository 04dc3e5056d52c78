"""Training a PriSAR model on a set of chips."""

import copy
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import nn

from prisar.adapter import Adapter, add_lora
from prisar.core.chip import ChipSet
from prisar.core.label import DEPRESSION_REACH_DEG
from prisar.core.mesh import Mesh
from prisar.core.progress import say
from prisar.models.compact import CompactBackbone
from prisar.models.encoder import PointEncoder
from prisar.models.fusion import Fusion
from prisar.pipeline import PriSARPipeline
from prisar.prior.calibration import fit_offset
from prisar.prior.scattering import PriorSettings
from prisar.profile import DataProfile
from prisar.saving import load_network, make_scheduler
from prisar.simulator import Placement, Simulator
from prisar.storage.bundled import STARTING_WEIGHTS
from prisar.training.flow import FlowObjective, clutter_level
from prisar.training.loop import Budget, best_device, optimise, seeded


@dataclass(frozen=True)
class Start:
    """The networks that training starts from, the chips that they have seen, and those chips' terms."""

    encoder: PointEncoder
    fusion: Fusion
    backbone: CompactBackbone
    seen: frozenset[int] = frozenset()
    terms: tuple[str, ...] = ()

    @classmethod
    def simulated(cls) -> Self:
        return cls(*(load_network(STARTING_WEIGHTS, name) for name in ("encoder", "fusion", "backbone")))

    @classmethod
    def of(cls, pipe: PriSARPipeline) -> Self:
        """Copies, so that the pipeline stays as it is."""
        networks = map(copy.deepcopy, (pipe.encoder, pipe.fusion, pipe.backbone))
        return cls(*networks, seen=frozenset(pipe.profile.seen), terms=tuple(pipe.profile.provenance.terms))  # type: ignore[misc]

    def with_terms(self, terms: str | None) -> Self:
        return replace(self, terms=tuple(dict.fromkeys([*self.terms, terms]))) if terms else self


def train_generator(
    chips: ChipSet, meshes: dict[str, Mesh], start: Start, budget: Budget, seed: int, checkpoint: Path | None = None
) -> PriSARPipeline:
    """Calibrate, and train `start`'s networks in place. The budget's minutes cover both."""
    began = time.monotonic()
    amplitudes = chips.amplitudes()
    simulator = _calibrate(chips, amplitudes, meshes)
    ceiling = float(amplitudes.max())
    scaled = torch.from_numpy(amplitudes)[:, None].div_(chips.full_scale)
    levels = clutter_level(scaled[..., *simulator.window.slices]).numpy()
    profile = DataProfile.build(chips, levels, ceiling, set(start.seen), list(start.terms))
    pipe = PriSARPipeline(profile, simulator, start.encoder.eval(), start.fusion, start.backbone, make_scheduler())
    objective = FlowObjective(pipe.to(best_device()), chips, scaled)

    if budget.minutes:
        left = budget.minutes - (time.monotonic() - began) / 60
        budget = replace(budget, minutes=max(left, budget.minutes / 10))
    trained = nn.ModuleDict({"fusion": pipe.fusion, "backbone": pipe.backbone})
    steps = optimise(
        trained,
        objective,
        budget,
        title="Training",
        learning_rate=3e-3,
        weight_decay=0.05,
        seed=seed,
        checkpoint=checkpoint,
    )
    say(f"Trained for {steps} steps")
    return pipe


def train_lora(
    chips: ChipSet,
    meshes: dict[str, Mesh],
    start: Start,
    budget: Budget,
    seed: int,
    checkpoint: Path,
    base_name: str | None,
) -> Adapter:
    """As `train_generator`, but all that learns is a LoRA of the backbone."""
    tuned = copy.deepcopy(start.backbone)
    with seeded(seed):
        add_lora(tuned)
    start.fusion.requires_grad_(False)
    pipe = train_generator(chips, meshes, replace(start, backbone=tuned), budget, seed, checkpoint)
    base = [start.encoder, start.fusion, start.backbone]
    return Adapter.taken_from(tuned, pipe.profile, pipe.simulator, base, base_name)


def _calibrate(chips: ChipSet, amplitudes: np.ndarray, meshes: dict[str, Mesh]) -> Simulator:
    grid, labels, placements = chips.grid, chips.labels, {}
    for target, mesh in meshes.items():
        own = [index for index, label in enumerate(labels) if label.target == target]
        offset = fit_offset(mesh, amplitudes[own], [grid.view(labels[index]) for index in own], grid)
        placements[target] = Placement(mesh, offset)
        say(
            f"{target}: {len(own)} chips; the mesh sits {offset.range_m:+z.2f} m in range, "
            f"{offset.cross_range_m:+z.2f} m across and {offset.forward_m:+z.2f} m forward"
        )
    # Shadows are longest at the lowest depression that the model will be asked for.
    lowest_deg = min(label.angles_deg[1] for label in labels)
    return Simulator.build(placements, grid, PriorSettings(), max(lowest_deg - DEPRESSION_REACH_DEG, lowest_deg / 2))
