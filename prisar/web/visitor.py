"""What one visitor has loaded, and what the first tab does with it. Nothing shared is ever changed."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Self

from gradio.utils import get_upload_folder
from PIL import Image

from prisar.core.chip import ChipSet
from prisar.core.errors import InputError
from prisar.core.label import Label
from prisar.core.mesh import Mesh
from prisar.core.provenance import Provenance
from prisar.data.pictures import contact_sheet, grey_picture, prior_picture
from prisar.data.writing import write_chips, write_provenance
from prisar.hub.models import open_model
from prisar.pipeline import PriSARPipeline
from prisar.prior.projection import check_mesh_fits
from prisar.storage.bundled import BUNDLED
from prisar.storage.remote import borrowed
from prisar.targets.reading import MeshOptions, read_mesh
from prisar.web import limits
from prisar.web.figures import annotate, write_scene

MESH_TYPES = [".obj", ".stl", ".ply", ".off", ".glb"]  # not .gltf, which names other files
SHEET_COLUMNS = 6


def scratch(name: str) -> Path:
    """A path in a new folder of Gradio's cache, which the guard prunes."""
    return Path(mkdtemp(dir=get_upload_folder()), name)


@dataclass(frozen=True)
class Visitor:
    pipe: PriSARPipeline
    mesh: Mesh | None = None

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # Gradio copies the first state for each visitor, and this one cannot change

    def with_mesh(self, path: str | None, options: MeshOptions) -> Self:
        if path is None:
            return replace(self, mesh=None)
        if Path(path).suffix.lower() not in MESH_TYPES or Path(path).stat().st_size > limits.MAX_MESH_BYTES:
            raise InputError(f"Upload one of {', '.join(MESH_TYPES)}, of at most {limits.MAX_MESH_BYTES // 10**6} MB.")
        mesh = read_mesh(Path(path), options)
        if len(mesh.faces) > limits.MAX_MESH_FACES:
            raise InputError(f"The mesh has {len(mesh.faces):,} faces; the app takes {limits.MAX_MESH_FACES:,}.")
        check_mesh_fits(Path(path).name, mesh, self.pipe.sampler_for(self.pipe.targets[0]).simulator.grid)
        return replace(self, mesh=mesh)

    def with_model(self, served: PriSARPipeline, model: str, lora: str, token: bool | None) -> Self:
        """An empty name keeps the served model. Names are bundled ones or Hub ids, never paths."""
        if not model:
            pipe = PriSARPipeline(**served.components)
        elif model in BUNDLED:
            pipe = open_model(model)
        else:
            with borrowed(model, limits.MAX_REPO_BYTES, token) as folder:
                pipe = open_model(folder)
        if lora:
            with borrowed(lora, limits.MAX_REPO_BYTES, token) as folder:
                pipe.load_lora_weights(folder)
        return replace(self, pipe=pipe)

    def label(self, prompt: str | Label) -> Label:
        return self.pipe.check_inputs([prompt], mesh=self.mesh)[0]

    def prior(self, label: Label) -> Image.Image:
        simulator = self.pipe.sampler_for(label.target).simulator
        prior = simulator(simulator.place(label.target, self.mesh), simulator.grid.view(label))
        return annotate(prior_picture(prior.stored_as(simulator.grid)), simulator.grid, self._caption(label))

    def scene(self, label: Label) -> Path:
        simulator = self.pipe.sampler_for(label.target).simulator
        placement, view = simulator.place(label.target, self.mesh), simulator.grid.view(label)
        write_scene(placement.mesh, simulator(placement, view).cloud, view, path := scratch("scene.glb"))
        return path

    def draw(self, labels: list[Label], seed: float | None, steps: int, guidance: float) -> ChipSet:
        if seed is None or seed != int(seed) or not 0 <= seed <= limits.MAX_SEED:
            raise InputError(f"The seed must be a whole number from 0 to {limits.MAX_SEED}.")
        sampler = self.pipe.sampler_for(labels[0].target)
        chips = list(self.pipe.generate(labels, int(seed), self.mesh, int(steps), guidance))
        return ChipSet(chips, sampler.simulator.grid, sampler.profile.radiometry)

    def pictures(self, chips: ChipSet) -> list[Image.Image]:
        full_scale, amplitudes = self._full_scale(chips), chips.grid.to_stored(chips.amplitudes())
        suffix = ", simulated" if chips.simulated else ""
        return [
            annotate(grey_picture(amplitude, full_scale), chips.grid, self._caption(label) + suffix)
            for amplitude, label in zip(amplitudes, chips.labels, strict=True)
        ]

    def animation(self, chips: ChipSet) -> Path:
        first, *rest = self.pictures(chips)
        first.save(path := scratch("sweep.gif"), save_all=True, append_images=rest, duration=5000 // len(chips), loop=0)
        return path

    def sheet(self, chips: ChipSet) -> Image.Image:
        amplitudes, labels = chips.grid.to_stored(chips.amplitudes()), chips.labels
        columns = SHEET_COLUMNS * (1 + (len(chips) > 36))
        rows = [
            (
                [f"{label.azimuth_deg:g}°" for label in labels[start : start + columns]],
                list(amplitudes[start : start + columns]),
            )
            for start in range(0, len(chips), columns)
        ]
        return contact_sheet(rows, self._full_scale(chips))

    def dataset(self, chips: ChipSet) -> str:
        """A zip of the chips as they are, with their labels."""
        write_chips(chips.chips, chips.grid, chips.radiometry, folder := scratch("chips"))
        write_provenance(Provenance(self.pipe.profiles[0].provenance.terms), folder)
        return shutil.make_archive(str(folder), "zip", folder)

    def png(self, chips: ChipSet) -> Path:
        """The first chip's own pixels or, since a PNG holds no floats, its picture."""
        is_float, pixels = chips.radiometry.dtype == "float32", chips.chips[0].pixels
        image = (
            grey_picture(chips.radiometry.to_amplitude(pixels), self._full_scale(chips))
            if is_float
            else Image.fromarray(pixels)
        )
        image.save(path := scratch("chip.png"))
        return path

    def _full_scale(self, chips: ChipSet) -> float:
        return self.pipe.sampler_for(chips.targets[0]).profile.config.full_scale

    def _caption(self, label: Label) -> str:
        shown = f"Your mesh as {label.target}" if self.mesh else label.target
        return f"{shown}, azimuth {label.azimuth_deg:g}°, depression {label.depression_deg:g}°"
