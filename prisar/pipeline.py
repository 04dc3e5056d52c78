"""PriSAR as a diffusers pipeline."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from diffusers import DiffusionPipeline, SchedulerMixin
from diffusers.utils import BaseOutput
from diffusers.utils.torch_utils import randn_tensor
from PIL import Image
from torch import Tensor

from prisar.conditioning import Geometry, encode_geometry
from prisar.core.chip import Chip
from prisar.core.cloud import Prior
from prisar.core.errors import InputError
from prisar.core.label import Label
from prisar.core.mesh import Mesh
from prisar.core.prompt import parse_prompt
from prisar.models.compact import CompactBackbone, Condition
from prisar.models.encoder import PointEncoder
from prisar.models.fusion import Fusion
from prisar.prior.projection import check_mesh_fits
from prisar.prior.window import Window
from prisar.profile import DataProfile
from prisar.saving import load_components, write_import_stubs
from prisar.simulator import Placement, Simulator
from prisar.targets.reading import open_mesh

STEPS, GUIDANCE = 10, 2.0
FEATHER_PX = 4


@dataclass
class PriSAROutput(BaseOutput):
    """The chips of each prompt in turn, and the prior behind each, in the training data's orientation."""

    images: list[Image.Image] | np.ndarray  # with "np": (n, H, W) in the training data's type and units
    priors: list[Prior]


class PriSARPipeline(DiffusionPipeline):
    """Generate SAR chips from a prompt and a mesh.

    ```python
    pipe = prisar.PriSARPipeline.from_pretrained(prisar.bundled("mstar"))
    out = pipe("SAR image, T72, azimuth 35 degree", generator=torch.Generator().manual_seed(0))
    out.images[0].save("t72.png")
    ```
    """

    def __init__(
        self,
        profile: DataProfile,
        simulator: Simulator,
        encoder: PointEncoder,
        fusion: Fusion,
        backbone: CompactBackbone,
        scheduler: SchedulerMixin,
    ) -> None:
        super().__init__()
        self.register_modules(
            profile=profile,
            simulator=simulator,
            encoder=encoder,
            fusion=fusion,
            backbone=backbone,
            scheduler=scheduler,
        )

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | Path, **options: Any) -> Self:
        """Load a folder or a Hub id, and run no code from it. Takes `dtype` and `snapshot_download`'s options."""
        return cls(**load_components(pretrained_model_name_or_path, **options))

    def save_config(self, save_directory: str | Path, **options: Any) -> None:
        super().save_config(save_directory, **options)
        write_import_stubs(Path(save_directory))

    def check_inputs(
        self,
        prompts: Sequence[str | Label],
        num_inference_steps: int = STEPS,
        guidance_scale: float = GUIDANCE,
    ) -> list[Label]:
        """The complete label of each prompt, or an error that says what the model cannot do."""
        if not prompts:
            raise InputError("Give at least one prompt.")
        if not 1 <= num_inference_steps <= 1000:
            raise InputError(f"The number of steps must be 1 to 1000, not {num_inference_steps}.")
        if not 0 <= guidance_scale <= 20:
            raise InputError(f"The guidance scale must be 0 to 20, not {guidance_scale}.")
        return [self.profile.complete(item if isinstance(item, Label) else parse_prompt(item)) for item in prompts]

    @torch.no_grad()
    def __call__(
        self,
        prompt: str | Label | Sequence[str | Label],
        *,
        mesh: Mesh | str | Path | None = None,
        num_images_per_prompt: int = 1,
        num_inference_steps: int = STEPS,
        guidance_scale: float = GUIDANCE,
        generator: torch.Generator | list[torch.Generator] | None = None,
        output_type: str = "pil",
        return_dict: bool = True,
    ) -> PriSAROutput | tuple[Any, ...]:
        """`mesh` stands in for the target's own. A guidance of 1 gives the most varied chips, at half the cost."""
        prompts = [prompt] if isinstance(prompt, str | Label) else prompt
        labels = self.check_inputs(prompts, num_inference_steps, guidance_scale)
        labels = [label for label in labels for _ in range(num_images_per_prompt)]
        generators = generator if isinstance(generator, list) else [generator] * len(labels)
        if not labels or len(generators) != len(labels):
            raise InputError("Ask for at least one image, and give one generator or one for each image.")
        if output_type not in ("pil", "np"):
            raise InputError(f"output_type must be 'pil' or 'np', not {output_type!r}.")

        grid = self.simulator.grid
        placements, window = self._place(labels, mesh)
        images, priors = [], []
        for batch in self._batches(len(labels)):
            scenes = [(placements[label.target], grid.view(label)) for label in labels[batch]]
            geometry = encode_geometry(self.simulator, self.encoder, scenes, window)
            amplitude = self._sample(
                labels[batch], geometry, window, generators[batch], num_inference_steps, guidance_scale
            )
            images += [self.profile.radiometry.to_stored(grid.to_stored(image)) for image in amplitude]
            priors += [
                Prior(p.cloud, grid.to_stored(p.bounce_images), grid.to_stored(p.shadow)) for p in geometry.priors
            ]
        output = PriSAROutput(np.stack(images) if output_type == "np" else list(map(Image.fromarray, images)), priors)
        return output if return_dict else output.to_tuple()

    def generate(self, labels: Sequence[Label], seed: int, **options: Any) -> Iterator[Chip]:
        """Stream chips in flat memory; chip `i` is drawn from `seed + i`. Options are those of a call."""
        source = "generated from simulated" if self.profile.config.simulated else "generated"
        for batch in self._batches(len(labels)):
            seeds = range(seed, seed + len(labels))[batch]
            generators = [torch.Generator().manual_seed(chip_seed) for chip_seed in seeds]
            images, _ = self(labels[batch], generator=generators, output_type="np", return_dict=False, **options)
            for pixels, label, chip_seed in zip(images, labels[batch], seeds, strict=True):
                yield Chip(pixels, self.profile.complete(label), source, chip_seed)

    def _batches(self, count: int) -> list[slice]:
        """On a CPU, small enough to stay in the cache."""
        size = max(1, (16 if self.device.type == "cpu" else 256) * 128**2 // int(np.prod(self.simulator.grid.shape)))
        return [slice(start, start + size) for start in range(0, count, size)]

    def _place(self, labels: list[Label], mesh: Mesh | str | Path | None) -> tuple[dict[str, Placement], Window]:
        if mesh is None:
            return self.simulator.placements, self.simulator.window
        mesh = mesh if isinstance(mesh, Mesh) else open_mesh(mesh)
        check_mesh_fits(labels[0].target, mesh, self.simulator.grid)
        placements = {target: own._replace(mesh=mesh) for target, own in self.simulator.placements.items()}
        return placements, self.simulator.window_with(mesh)

    def _sample(
        self,
        labels: list[Label],
        geometry: Geometry,
        window: Window,
        generators: Sequence[torch.Generator | None],
        steps: int,
        guidance: float,
    ) -> np.ndarray:
        """Amplitude (B, H, W) in the standard orientation."""
        grid, backbone, device, dtype = (
            self.simulator.grid,
            self.backbone,
            self.backbone.device,
            self.backbone.dtype,
        )
        draws = [
            (
                self.profile.draw_level(label, generator),
                randn_tensor((1, *grid.shape), generator, device, torch.float32),
            )
            for label, generator in zip(labels, generators, strict=True)
        ]
        level = torch.tensor([level for level, _ in draws], device=device, dtype=dtype)
        sample = torch.stack([noise for _, noise in draws])

        text = backbone.encode_text(labels, [grid.view(label) for label in labels])
        condition = Condition(
            self.fusion(text, geometry.vectors), geometry.maps, level, level.new_zeros(len(labels), 3)
        )
        if guidance != 1:
            nothing = self.fusion(backbone.empty_text().expand_as(text), torch.zeros_like(geometry.vectors))
            empty = condition._replace(vector=nothing, maps=torch.zeros_like(geometry.maps))
            condition = Condition(*map(torch.cat, zip(condition, empty, strict=True)))
        condition = condition._replace(maps=condition.maps.contiguous(memory_format=torch.channels_last))
        inside, blend = (..., *window.slices), _feather(window, grid.shape).to(device, dtype)

        scheduler = copy.deepcopy(self.scheduler)  # it keeps state between steps, which concurrent calls must not share
        scheduler.set_timesteps(steps, device=device)
        for timestep, sigma in zip(scheduler.timesteps, scheduler.sigmas, strict=False):
            noisy, sigmas = sample.to(dtype), torch.full_like(condition.level, float(sigma))
            target = backbone(noisy[inside].repeat(len(sigmas) // len(labels), 1, 1, 1), sigmas, condition)
            if guidance != 1:
                conditional, unconditional = target.chunk(2)
                target = torch.lerp(unconditional, conditional, guidance)  # eq. 19
            velocity = backbone.predict_clutter(noisy, sigmas[: len(labels)], level)
            velocity[inside] = torch.lerp(velocity[inside], target, blend)
            sample = scheduler.step(velocity.float(), timestep, sample).prev_sample
        amplitude = backbone.decode(sample, level.float())[:, 0] * self.profile.config.full_scale
        return amplitude.clamp(max=self.profile.config.ceiling).cpu().numpy()


def _feather(window: Window, shape: tuple[int, int]) -> Tensor:
    """The window's share (rows, columns) of the velocity: 1, fading towards each edge that has clutter beyond it."""
    ramps = []
    for span, size in zip(window.slices, shape, strict=True):
        start = span.start if span.start else -FEATHER_PX
        stop = span.stop if span.stop < size else size + FEATHER_PX
        pixels = torch.arange(span.start, span.stop) + 0.5
        ramps.append((torch.minimum(pixels - start, stop - pixels) / FEATHER_PX).clamp(max=1))
    return torch.outer(*ramps)
