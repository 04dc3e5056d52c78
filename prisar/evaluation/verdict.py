"""Did the generated chips make a recogniser better than classical augmentation does?"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from prisar.core.chip import UNTRACED, ChipSet
from prisar.core.errors import InputError
from prisar.core.label import find_name
from prisar.evaluation.intervals import Interval, accuracy_interval, gain_interval
from prisar.training.augmentation import NO_AUGMENTATION, Augmentation
from prisar.training.recogniser import Framing, recognise, train_recogniser

SEEDS = 3
CLUSTER_DEG = 10
MIN_CLUSTERS = 20


@dataclass(frozen=True, kw_only=True)
class Judgement:
    verdict: Literal["gain", "no gain", "harm", "unknown"]
    reason: str
    accuracy: dict[str, Interval] = field(default_factory=dict)  # by arm: real, classical, generated
    by_seed: dict[str, list[float]] = field(default_factory=dict)
    gain: Interval | None = None  # generated less classical


UNTESTED = Judgement(verdict="unknown", reason="There were no test chips. Give some (--test) to get a verdict.")


def check_test_chips(test: ChipSet, train: ChipSet) -> None:
    """Refuse test chips that a recogniser of the training chips could not be asked about."""
    test.check_like(train.grid, train.radiometry, "The test chips", "the training chips")
    if strangers := [target for target in test.targets if find_name(target, train.targets) is None]:
        raise InputError(f"The test chips show {', '.join(strangers)}, which no training chip does. Leave them out.")
    crop_px = Framing.of(train).crop_px
    if np.less(test.grid.shape, crop_px).any():
        raise InputError(
            f"The test chips must be at least {crop_px[0]} x {crop_px[1]} pixels, as the recogniser's crop is."
        )


def obstacle(test: ChipSet, seen: set[int]) -> str | None:
    """Why these test chips can give no verdict, if they cannot. `seen` are fingerprints of trained-on chips."""
    if leaked := sum(chip.fingerprint in seen for chip in test.chips):
        return (
            f"{leaked} of the {len(test)} test chips were trained on, by this model, an earlier one or the recogniser."
        )
    if UNTRACED in seen:
        return "Generated chips were trained on, and their own generator may have seen the test chips."
    if any(chip.generated for chip in test.chips):
        return "Some test chips are generated ones, which say nothing of real data."
    if len(test.targets) < 2:
        return "The test chips show one target, so there is nothing to tell apart."
    if (count := _clusters(test).max() + 1) < MIN_CLUSTERS:
        return f"The test chips cover {count} sectors of {CLUSTER_DEG} degrees in all; a verdict needs {MIN_CLUSTERS}."
    return None


def judge(
    train: ChipSet,
    generated: ChipSet,
    test: ChipSet,
    seen: set[int],
    *,
    steps: int,
    seed: int,
    work: Path | None = None,
) -> Judgement:
    """Train each arm for the same steps from the same seeds. Checkpoints go in `work`."""
    framing = Framing.of(train)
    real, asked = framing.examples(train), framing.examples(test)
    arms = {
        "real": (None, NO_AUGMENTATION),
        "classical": (None, Augmentation()),
        "generated": (framing.examples(generated), Augmentation()),
    }
    correct = {arm: np.empty((SEEDS, len(test)), bool) for arm in arms}
    for number, (arm, repeat) in enumerate(((arm, repeat) for arm in arms for repeat in range(SEEDS)), 1):
        model = train_recogniser(
            framing,
            real,
            *arms[arm],
            steps=steps,
            seed=seed + repeat,
            title=f"Recogniser {number} of {SEEDS * len(arms)} ({arm})",
            checkpoint=work and work / f"{arm}-{repeat}.safetensors",
        )
        correct[arm][repeat] = recognise(model, framing, asked)[0] == asked.classes.numpy()
    judgement = decide(correct, _clusters(test), obstacle(test, seen))
    if others := len(seen - train.fingerprints):
        more = f" The generator had also learned from {others:,} other chips, which the recognisers never got."
        return replace(judgement, reason=judgement.reason + more)
    return judgement


def decide(correct: dict[str, np.ndarray], clusters: np.ndarray, unknown_because: str | None) -> Judgement:
    """The verdict from whether each arm's seeds named each chip (seeds, chips)."""
    accuracy = {arm: accuracy_interval(hits, clusters) for arm, hits in correct.items()}
    gain = gain_interval(correct["generated"], correct["classical"], clusters)
    return Judgement(
        verdict="unknown" if unknown_because else "gain" if gain.low > 0 else "harm" if gain.high < 0 else "no gain",
        reason=unknown_because
        or (
            f"With generated chips the recogniser names {accuracy['generated'].mean:.1%} of the test chips, against "
            f"{accuracy['classical'].mean:.1%} with classical augmentation alone: {100 * gain.mean:+.1f} points "
            f"(95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})."
        ),
        accuracy=accuracy,
        by_seed={arm: hits.mean(axis=1).tolist() for arm, hits in correct.items()},
        gain=gain,
    )


def _clusters(test: ChipSet) -> np.ndarray:
    targets = test.targets
    sectors = [(targets.index(label.target), label.angles_deg[0] // CLUSTER_DEG) for label in test.labels]
    return np.unique(sectors, axis=0, return_inverse=True)[1]
