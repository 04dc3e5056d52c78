"""The jobs that the commands run. Each checks all that it can before it claims its folder and starts long work."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prisar.core.chip import ChipSet
from prisar.core.errors import InputError
from prisar.core.label import Label
from prisar.core.mesh import Mesh
from prisar.core.progress import say, track
from prisar.data.coverage import missing_labels
from prisar.data.reading import ChipOptions
from prisar.data.writing import METADATA, write_chips
from prisar.evaluation.report import REPORT, write_report
from prisar.evaluation.verdict import UNTESTED, check_test_chips, judge, obstacle
from prisar.hub.models import open_model, weights_digest
from prisar.inputs import EXAMPLE, Chips, read_chips, read_labels
from prisar.pipeline import GUIDANCE, STEPS, PriSARPipeline
from prisar.prior.example import example_chips
from prisar.prior.projection import check_mesh_fits
from prisar.saving import INDEX
from prisar.storage.atomic import atomic_path
from prisar.storage.output import check_output, claim_output, publishing
from prisar.targets.reading import meshes_for, open_mesh
from prisar.training.generator import Start, train_generator
from prisar.training.loop import Budget

MAX_CHIPS = 1_000_000
MAX_FILL_PIXELS = 2_000_000_000  # judging holds the generated chips in memory
# Guidance makes chips easier to name, and so less useful to train on.
FILL_SAMPLING = {"guidance_scale": 1.0, "num_inference_steps": STEPS}


@dataclass(frozen=True)
class Effort:
    generator_steps: int
    recogniser_steps: int
    step_deg: float


USUAL, QUICK = Effort(4000, 1200, 1.0), Effort(300, 200, 2.0)  # the example takes the quick one


def generate(
    prompts: str | Sequence[str | Label] = (),
    *,
    out: str | Path,
    like: Chips | None = None,
    model: str | Path = "mstar",
    mesh: str | Path | None = None,
    num: int = 1,
    seed: int = 0,
    steps: int = STEPS,
    guidance: float = GUIDANCE,
) -> Path:
    """Write `num` chips for each prompt, or for each label of `like`, into the folder `out`."""
    out = Path(out)
    check_output(out)
    if bool(prompts) == (like is not None):
        raise InputError("Give either prompts, such as 'T72, azimuth 35 degree', or --like CHIPS.")
    wanted = read_labels(like) if like is not None else [prompts] if isinstance(prompts, str) else prompts
    if not 0 < num * len(wanted) <= MAX_CHIPS:
        raise InputError(f"Ask for 1 to {MAX_CHIPS:,} chips, not {num * len(wanted):,}.")
    pipe = open_model(model)
    labels = [label for label in pipe.check_inputs(wanted, steps, guidance) for _ in range(num)]
    surface = open_mesh(mesh) if mesh else None
    if surface:
        check_mesh_fits(str(mesh), surface, pipe.simulator.grid)
    sampling = {"num_inference_steps": steps, "guidance_scale": guidance}
    job = {
        "labels": _digest(labels),
        "model": weights_digest(pipe),
        "mesh": surface and surface.digest(),
        "seed": seed,
    }
    with claim_output(out, job | sampling), publishing(out, METADATA) as staged:
        _write_generated(pipe, labels, seed, staged, mesh=surface, **sampling)
    return out


def train(
    chips: Chips,
    *,
    out: str | Path,
    meshes: str | Path | None = None,
    start_from: str | Path | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    options: ChipOptions | None = None,
) -> PriSARPipeline:
    """Train a model into the folder `out`, from weights that have seen no real chip unless `start_from` is given."""
    out = Path(out)
    check_output(out)
    budget, real = _budget(chips, minutes, steps), _read_posed(chips, options)
    parent = open_model(start_from) if start_from else None
    surfaces = _meshes(real, meshes, parent)
    job = _training_job(real, surfaces, budget, seed) | {"start": parent and weights_digest(parent)}
    with claim_output(out, job) as work, publishing(out, INDEX) as staged:
        start = Start.of(parent) if parent else Start.simulated()
        pipe = train_generator(real, surfaces, start, budget, seed, work / "generator.safetensors")
        pipe.save_pretrained(staged)
    return pipe


def fill(
    chips: Chips,
    *,
    out: str | Path,
    test: Chips | None = None,
    meshes: str | Path | None = None,
    model: str | Path | None = None,
    step_deg: float | None = None,
    per_angle: int = 1,
    minutes: float | None = None,
    steps: int | None = None,
    recogniser_steps: int | None = None,
    seed: int = 0,
    options: ChipOptions | None = None,
) -> dict[str, Any]:
    """Train (unless `model` is given), generate the missing azimuths, judge them on `test`, and return the report."""
    out, effort = Path(out), _effort(chips)
    check_output(out)
    if model and (meshes, minutes, steps) != (None, None, None):
        raise InputError("--model skips training, so --meshes, --minutes and --steps do nothing. Use `train --from`.")
    budget, real = _budget(chips, minutes, steps), _read_posed(chips, options)
    step_deg = effort.step_deg if step_deg is None else step_deg
    recogniser_steps = Budget(steps=effort.recogniser_steps if recogniser_steps is None else recogniser_steps).steps
    assert recogniser_steps
    labels = _labels_to_fill(real, step_deg, per_angle)
    given = open_model(model) if model else None
    if given:
        real.check_like(given.simulator.grid, given.profile.radiometry, "The chips", "the model", conventions=True)
        given.check_inputs(labels)
    surfaces = {} if given else _meshes(real, meshes, None)

    tested = example_chips(for_testing=True) if chips == EXAMPLE and test is None else None
    tested = tested if test is None else _read_posed(test, options)
    seen = {chip.fingerprint for chip in real.chips} | (given.profile.seen if given else set())
    if tested:
        check_test_chips(tested, real)
    if doubt := obstacle(tested, seen) if tested else UNTESTED.reason:
        say(f"The verdict will be unknown. {doubt}")

    settings = {
        "step_deg": step_deg,
        "per_angle": per_angle,
        "recogniser_steps": recogniser_steps,
        "seed": seed,
    }
    job = _training_job(real, surfaces, budget, seed) | settings
    with claim_output(
        out, job | {"model": given and weights_digest(given), "test": tested and tested.digest()}
    ) as work:
        if not (out / "model").exists():
            pipe = given or train_generator(
                real, surfaces, Start.simulated(), budget, seed, work / "generator.safetensors"
            )
            with atomic_path(out / "model") as partial:
                pipe.save_pretrained(partial)
        if not (out / "chips").exists():
            with atomic_path(out / "chips") as partial:
                _write_generated(open_model(out / "model"), labels, seed, partial, **FILL_SAMPLING)
        generated = read_chips(out / "chips")
        judgement = (
            judge(real, generated, tested, seen, steps=recogniser_steps, seed=seed, work=work) if tested else UNTESTED
        )
        with publishing(out, REPORT) as staged:
            return write_report(judgement, real, generated, tested, settings, staged)


def _effort(chips: Chips) -> Effort:
    return QUICK if chips == EXAMPLE else USUAL


def _budget(chips: Chips, minutes: float | None, steps: int | None) -> Budget:
    if minutes is None and steps is None:
        steps = _effort(chips).generator_steps
    return Budget(steps=steps, minutes=minutes)


def _read_posed(source: Chips, options: ChipOptions | None) -> ChipSet:
    """Chips that all have both angles."""
    chips = read_chips(source, options)
    for label in chips.labels:
        chips.grid.view(label)
    return chips


def _meshes(chips: ChipSet, folder: str | Path | None, parent: PriSARPipeline | None) -> dict[str, Mesh]:
    inherited = {target: mesh for target, (mesh, _) in parent.simulator.placements.items()} if parent else {}
    meshes = meshes_for(chips.targets, Path(folder) if folder else None, inherited)
    for target, mesh in meshes.items():
        check_mesh_fits(target, mesh, chips.grid)
    return meshes


def _labels_to_fill(chips: ChipSet, step_deg: float, per_angle: int) -> list[Label]:
    missing = missing_labels(chips.labels, step_deg)
    if not missing:
        raise InputError(f"No azimuth is missing at a step of {step_deg:g} degrees. Choose a smaller --step.")
    most = MAX_FILL_PIXELS // (chips.grid.range_px * chips.grid.cross_range_px)
    if not 0 < per_angle * len(missing) <= most:
        raise InputError(
            f"That makes {per_angle * len(missing):,} chips; `fill` takes 1 to {most:,}. Change --step or --per-angle."
        )
    return [label for label in missing for _ in range(per_angle)]


def _training_job(chips: ChipSet, meshes: dict[str, Mesh], budget: Budget, seed: int) -> dict[str, Any]:
    digests = [mesh.digest() for mesh in meshes.values()]
    return {
        "chips": chips.digest(),
        "meshes": digests,
        "steps": budget.steps,
        "minutes": budget.minutes,
        "seed": seed,
    }


def _digest(labels: list[Label]) -> str:
    return hashlib.sha256(repr(labels).encode()).hexdigest()


def _write_generated(pipe: PriSARPipeline, labels: list[Label], seed: int, folder: Path, **options: Any) -> None:
    chips = track(pipe.generate(labels, seed, **options), len(labels), f"Generating {len(labels):,} chips")
    write_chips(chips, pipe.simulator.grid, pipe.profile.radiometry, folder)
