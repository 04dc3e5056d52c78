"""Meshes from files, and the mesh that each target gets."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from prisar.core.errors import InputError
from prisar.core.label import find_name
from prisar.core.mesh import Mesh
from prisar.core.progress import say
from prisar.targets.vehicles import VEHICLES

Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]
Units = Literal["m", "cm", "mm", "in", "ft"]
METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
MESH_SUFFIXES = (".obj", ".stl", ".ply", ".off", ".glb", ".gltf")
MAX_FACES = 5_000_000


@dataclass(frozen=True, kw_only=True)
class MeshOptions:
    """How to read a file's frame."""

    units: Units | None = None
    length_m: float | None = None
    up: Axis | None = None
    nose: Axis | None = None


def read_mesh(path: Path, options: MeshOptions | None = None) -> Mesh:
    """Read a mesh into the body frame, centred and standing on the ground, and say what was assumed."""
    options = options or MeshOptions()
    vertices, faces = _load(path)
    is_gltf = path.suffix.lower() in (".glb", ".gltf")  # the one format here that fixes its axes
    up_name = options.up or ("+y" if is_gltf else "+z")
    nose_name = options.nose or ("+z" if is_gltf and up_name[1] != "z" else "+x")
    if up_name[1] == nose_name[1]:
        raise InputError(f"Up ({up_name}) and the nose ({nose_name}) share an axis. Set --up and --nose apart.")
    up, nose = (np.eye(3)["xyz".index(name[1])] * int(f"{name[0]}1") for name in (up_name, nose_name))
    vertices = vertices @ np.stack([nose, np.cross(up, nose), up]).T
    low, extent = vertices.min(axis=0), np.ptp(vertices, axis=0)

    if options.length_m is not None:
        if options.units or not 0 < options.length_m < np.inf or not extent[0]:
            raise InputError("Give a positive --length along the nose's axis, or --units, but not both.")
        metres = options.length_m / extent[0]
    elif options.units or 1 <= extent.max() <= 100:
        metres = METRES_PER[options.units or "m"]
    else:
        raise InputError(
            f"{path} is {extent.max():.4g} units long, which is not a target in metres. Export it in metres, "
            "or give its units (--units or --length, for `prisar prior`)."
        )
    mesh = Mesh((vertices - low - extent * [0.5, 0.5, 0]) * metres, faces)
    size = "{:.2f} m long, {:.2f} m wide, {:.2f} m high".format(*mesh.extent_m)
    say(f"{path.name}: {size}, taking {up_name} as up and {nose_name} as the nose")
    return mesh


def open_mesh(mesh_or_target: str | Path, options: MeshOptions | None = None) -> Mesh:
    """A file, or else the built-in mesh of that name."""
    name = find_name(str(mesh_or_target), VEHICLES)
    if Path(mesh_or_target).is_file():
        return read_mesh(Path(mesh_or_target), options)
    if name is None:
        raise InputError(f"{mesh_or_target} is neither a mesh file nor a built-in target ({', '.join(VEHICLES)}).")
    if options not in (None, MeshOptions()):
        raise InputError(f"{name} is built in, so --units, --length, --up and --nose do not apply. Leave them out.")
    return VEHICLES[name]()


def meshes_for(targets: Sequence[str], folder: Path | None, inherited: dict[str, Mesh]) -> dict[str, Mesh]:
    """Each target's mesh: its file in `folder`, else the one that it inherits, else the built-in one."""
    if folder is not None and not folder.is_dir():
        raise InputError(f"There is no folder of meshes at {folder}.")
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")) if folder else []:
        if path.is_dir() or path.suffix.lower() in (".mtl", ".bin", ".png", ".jpg", ".txt", ".md"):
            continue
        target = find_name(path.stem, targets)
        if target is None:
            raise InputError(f"{path} matches no target. Name it after one of {', '.join(targets)}, or move it.")
        if files.setdefault(target, path) != path:
            raise InputError(f"{files[target].name} and {path.name} are both meshes of {target}. Keep one.")
    meshes = {}
    for target in targets:
        if target in files:
            meshes[target] = read_mesh(files[target])
        elif name := find_name(target, inherited):
            meshes[target] = inherited[name]
        elif name := find_name(target, VEHICLES):
            meshes[target] = VEHICLES[name]()
        else:
            raise InputError(
                f"There is no mesh for {target}. Put {target}.obj (or .stl, .ply, .glb) in a folder and pass "
                f"--meshes. Built in: {', '.join(VEHICLES)}."
            )
    return meshes


def _load(path: Path) -> tuple[np.ndarray, np.ndarray]:
    import trimesh  # half a second that built-in targets do not need

    if (suffix := path.suffix.lower()) not in MESH_SUFFIXES:
        raise InputError(f"Cannot read {path} as a mesh. Export it as one of {', '.join(MESH_SUFFIXES)}.")
    try:
        # Only a .gltf has its data in other files; read as bytes, no other format can name one.
        source = path if suffix == ".gltf" else io.BytesIO(path.read_bytes())
        mesh = trimesh.load_scene(source, suffix[1:], skip_materials=True, process=False).to_mesh()
        corners = np.asarray(mesh.vertices)[mesh.faces]
    except Exception as error:  # the parsers raise whatever they trip over
        raise InputError(f"Cannot read {path} as a mesh ({error}). Export it again.") from error
    if not 0 < len(corners) < MAX_FACES:
        raise InputError(f"{path} has {len(corners):,} faces. Export a surface of fewer than {MAX_FACES:,} triangles.")
    if not np.isfinite(corners).all():
        raise InputError(f"{path} has vertices that are not finite. Export it again.")
    mesh.remove_unreferenced_vertices()
    return np.array(mesh.vertices, np.float64), np.array(mesh.faces, np.int64)
