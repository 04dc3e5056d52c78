"""What a model knows of its training data: the labels, the scale, the clutter, and which chips it has seen."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from diffusers.configuration_utils import register_to_config

from prisar.core.chip import ChipSet, Radiometry
from prisar.core.errors import InputError
from prisar.core.label import Label, find_name
from prisar.core.provenance import Provenance
from prisar.data.coverage import angle_between_deg, observations
from prisar.models.array_store import ArrayStore, Layout
from prisar.storage.version import MODEL_FORMAT, check_format

DEPRESSION_REACH_DEG = 5.0
LEVEL_JITTER = 0.05


class DataProfile(ArrayStore):
    @register_to_config
    def __init__(
        self,
        layout: Layout,
        observed: list[dict[str, Any]],
        stored_as: dict[str, Any],
        full_scale: float,
        ceiling: float,
        simulated: bool,
        origin: dict[str, list[str]],
        format_version: int,
    ) -> None:
        check_format(format_version)
        super().__init__(layout)
        self.observations = [Label(**fields) for fields in observed]  # the most usual first
        self.radiometry = Radiometry(**stored_as)
        self.provenance = Provenance(**origin)

    @classmethod
    def build(cls, chips: ChipSet, levels: np.ndarray, ceiling: float, inherited: set[int], terms: list[str]) -> Self:
        """`levels` (n,) are the chips' clutter levels; `inherited`, the chips that the starting weights had seen."""
        groups = observations(chips.labels)
        clutter = [
            (group, chips.chips[index].label.azimuth_deg, levels[index])
            for group, indices in enumerate(groups.values())
            for index in indices
        ]
        seen = inherited | {chip.fingerprint for chip in chips.chips}
        return cls.holding(
            {"clutter": np.array(clutter, "<f4"), "fingerprints": np.array(sorted(seen), "<i8")},
            observed=[asdict(observation) for observation in groups],
            stored_as=asdict(chips.radiometry),
            full_scale=chips.full_scale,
            ceiling=ceiling,
            simulated=chips.simulated,
            origin=asdict(Provenance(terms, [])),
            format_version=MODEL_FORMAT,
        )

    @property
    def targets(self) -> list[str]:
        return sorted({observation.target for observation in self.observations})

    @property
    def chip_counts(self) -> dict[Label, int]:
        return dict(zip(self.observations, np.bincount(self._clutter[:, 0].astype(int)).tolist(), strict=True))

    @property
    def seen(self) -> set[int]:
        """Fingerprints of every chip that this model, or one that it started from, was trained on."""
        return set(self.array("fingerprints").tolist())

    def complete(self, label: Label) -> Label:
        """Give a label's empty fields their usual values, or refuse what the model was not trained for."""
        known = self.observations[self._observation_of(label)]
        return replace(
            known, azimuth_deg=label.azimuth_deg or 0.0, depression_deg=label.depression_deg or known.depression_deg
        )

    def draw_level(self, label: Label, generator: torch.Generator | None) -> float:
        """A clutter level like those of nearby azimuths: chips stretched one by one darken where a target flashes."""
        _, azimuths_deg, levels = self._clutter[self._clutter[:, 0] == self._observation_of(label)].T
        nearest = np.argsort(angle_between_deg(azimuths_deg, label.angles_deg[0]), kind="stable")[:4]
        pick, jitter = torch.rand(2, generator=generator, device=generator.device if generator else None).tolist()
        return float(levels[nearest[int(pick * len(nearest))]]) * (1 + LEVEL_JITTER * (2 * jitter - 1))

    @cached_property
    def _clutter(self) -> np.ndarray:
        """For each training chip (n, 3): its observation's index, its azimuth and its clutter level."""
        return self.array("clutter")

    def _observation_of(self, label: Label) -> int:
        target = find_name(label.target, self.targets)
        if target is None:
            raise unknown_target(label.target, self.targets)
        candidates = [known for known in self.observations if known.target == target]
        for field in ("band", "polarization", "resolution_m", "depression_deg"):
            if (wanted := getattr(label, field)) is None:
                continue
            values = [getattr(known, field) for known in candidates]
            candidates = [known for known, value in zip(candidates, values, strict=True) if _near(field, wanted, value)]
            if not candidates:
                raise InputError(
                    f"The model was not trained for {target} with {field.split('_')[0]} {wanted}. It knows "
                    f"{', '.join(sorted({str(value or 'only an unlabelled one') for value in values}))}"
                    + (
                        f", and takes {DEPRESSION_REACH_DEG:g} degrees either way."
                        if field == "depression_deg"
                        else "."
                    )
                )
        for field in ("resolution_m", "depression_deg"):
            if (wanted := getattr(label, field)) is not None:
                candidates = [
                    candidates[np.abs([getattr(known, field) - wanted for known in candidates]).argmin()],
                    *candidates,
                ]
        return self.observations.index(candidates[0])


def unknown_target(target: str, known: list[str]) -> InputError:
    return InputError(f"The model does not know the target {target!r}. It knows {', '.join(known)}.")


def _near(field: str, wanted: Any, value: Any) -> bool:
    if value is None or isinstance(value, str):
        return wanted == value
    return abs(wanted - value) <= (DEPRESSION_REACH_DEG if field == "depression_deg" else 0.05 * value)
