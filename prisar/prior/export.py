"""A prior as a picture, as arrays or as a point cloud."""

from pathlib import Path

import numpy as np

from prisar.core.cloud import Prior
from prisar.core.errors import InputError
from prisar.data.pictures import BOUNCE_COLOURS, prior_picture
from prisar.storage.atomic import atomic_path


def save_prior(prior: Prior, path: Path) -> None:
    """The suffix picks the format. An existing file is never replaced."""
    suffix, cloud = path.suffix.lower(), prior.cloud
    if suffix not in (".png", ".npz", ".ply"):
        raise InputError(f"Cannot write a prior as {path.name}. End the name in .png, .npz or .ply.")
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name, or delete it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as partial, partial.open("wb") as file:
        if suffix == ".png":
            prior_picture(prior).save(file, "PNG")
        elif suffix == ".npz":
            np.savez_compressed(
                file,
                points_m=cloud.points_m,
                energy=cloud.energy,
                bounce=cloud.bounce,
                image=prior.image,
                shadow=prior.shadow,
            )
        else:
            import trimesh  # half a second that the other formats do not need

            colours = BOUNCE_COLOURS[cloud.bounce.clip(1, 3) - 1].astype(np.uint8)
            trimesh.PointCloud(cloud.points_m, colours).export(file, "ply")
