"""Draw the README's sheet: python scripts/make_sheet.py docs/sheet.png"""

import sys

import prisar
from prisar.data.pictures import contact_sheet

pipe = prisar.PriSARPipeline.from_pretrained(prisar.bundled("mstar"))
rows = []
for seed, target in enumerate(["T72", "BTR70", "ZIL131", "D7"]):
    labels = [prisar.Label(target=target, azimuth_deg=azimuth_deg) for azimuth_deg in range(0, 360, 55)]
    chips = [chip.pixels for chip in pipe.generate(labels, seed)]
    rows.append(([f"{target} {label.azimuth_deg:g}°" for label in labels], chips))
contact_sheet(rows, pipe.profile.config.full_scale).save(sys.argv[1], optimize=True)
