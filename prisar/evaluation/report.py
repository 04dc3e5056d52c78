"""report.json and report.html."""

import base64
import io
import json
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

from prisar.core.chip import ChipSet
from prisar.core.label import name_key
from prisar.data.coverage import angle_between_deg
from prisar.data.pictures import contact_sheet
from prisar.evaluation.verdict import Judgement

REPORT = "report.json"
SHOWN_TARGETS, SHOWN_AZIMUTHS = 12, 6


def write_report(
    judgement: Judgement,
    train: ChipSet,
    generated: ChipSet,
    test: ChipSet | None,
    settings: dict[str, Any],
    folder: Path,
) -> dict[str, Any]:
    """Write both files into a new folder, and return what the JSON holds."""
    report = {
        "verdict": judgement.verdict,
        "reason": judgement.reason,
        "accuracy": {arm: interval._asdict() for arm, interval in judgement.accuracy.items()} or None,
        "accuracy_by_seed": judgement.by_seed or None,
        "gain": judgement.gain and judgement.gain._asdict(),
        "chips": {"train": len(train), "generated": len(generated), "test": len(test) if test else 0},
        "simulated": any(chips.simulated for chips in (train, generated, test) if chips),
        "settings": settings,
    }
    sheet = io.BytesIO()
    side_by_side(train, generated).save(sheet, "PNG")
    template = Environment(loader=PackageLoader("prisar.evaluation", ""), autoescape=True).get_template("report.html")
    folder.mkdir()
    (folder / "report.html").write_text(
        template.render(report, sheet=base64.b64encode(sheet.getvalue()).decode()), "utf-8"
    )
    (folder / REPORT).write_text(json.dumps(report, indent=2) + "\n")
    return report


def side_by_side(train: ChipSet, generated: ChipSet) -> Image.Image:
    """For each target, a row of its training chips over a row of the generated chips nearest in azimuth."""
    shape = np.minimum(train.grid.shape, generated.grid.shape).clip(max=160).tolist()
    rows = []
    for target in generated.targets[:SHOWN_TARGETS]:
        wanted_deg = np.arange(SHOWN_AZIMUTHS) * 360 / SHOWN_AZIMUTHS + 30
        for kind, chips in (("simulated" if train.simulated else "real", train), ("generated", generated)):
            own = [chip for chip in chips.chips if name_key(chip.label.target) == name_key(target)]
            have_deg = np.array([chip.label.azimuth_deg for chip in own])
            nearest = angle_between_deg(wanted_deg[:, None], have_deg).argmin(axis=1)
            shown = ChipSet([own[index] for index in nearest], chips.grid, chips.radiometry)
            captions = [f"{target} {kind} {azimuth_deg:.0f}°" for azimuth_deg in have_deg[nearest]]
            rows.append((captions, list(chips.grid.to_stored(shown.amplitudes(shape)))))
            wanted_deg = have_deg[nearest]
    return contact_sheet(rows, train.full_scale)
