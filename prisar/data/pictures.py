"""Chips and priors as pictures for people."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from prisar.core.cloud import Prior

BOUNCE_COLOURS = np.array([[70, 130, 255], [255, 220, 50], [255, 60, 50]])  # as in the paper's Figure 5
RANGE_DB = 40


def contact_sheet(rows: Sequence[tuple[str, Sequence[np.ndarray]]], full_scale: float) -> Image.Image:
    """Captioned rows of amplitude images of one size, shown as square roots so that shadows can be seen."""
    height, width = rows[0][1][0].shape
    sheet = Image.new("L", ((width + 2) * max(len(images) for _, images in rows) - 2, (height + 2) * len(rows) - 2))
    for row, (caption, images) in enumerate(rows):
        for column, amplitude in enumerate(images):
            grey = (255 * np.sqrt((amplitude / full_scale).clip(0, 1))).astype(np.uint8)
            sheet.paste(Image.fromarray(grey), (column * (width + 2), row * (height + 2)))
        ImageDraw.Draw(sheet).text((3, row * (height + 2) + 2), caption, fill=255, stroke_width=2, stroke_fill=0)
    return sheet


def prior_picture(prior: Prior) -> Image.Image:
    """Echoes in decibels, coloured by bounce, on grey ground with a black shadow."""
    energy = np.maximum(prior.image, 1e-20)
    strength = (1 + 10 * np.log10(energy / max(energy.max(), 1e-12)) / RANGE_DB).clip(0, 1)[..., None] ** 0.5
    colour = np.moveaxis(prior.bounce_images / energy, 0, -1) @ BOUNCE_COLOURS
    ground = 60 * (1 - prior.shadow[..., None])
    return Image.fromarray((strength * colour + (1 - strength) * ground).astype(np.uint8))
