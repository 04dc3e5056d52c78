"""This package's own files, to travel with what is pushed: it is not on PyPI."""

import base64
import hashlib
from importlib import metadata, resources
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

_SUFFIXES = (".py", ".typed", ".html", ".css", ".md", ".json", ".safetensors")


def package_files() -> dict[str, Path]:
    """By their paths in an install."""
    roots = {"prisar": Path(__file__).parents[1], "prisar/hub_cards": Path(str(resources.files("prisar.hub_cards")))}
    return {
        f"{name}/{path.relative_to(root).as_posix()}": path
        for name, root in roots.items()
        for path in sorted(root.rglob("*"))
        if path.suffix in _SUFFIXES
    }


def requirements() -> list[str]:
    return [line for line in metadata.requires("prisar") or [] if "extra ==" not in line]


def licence() -> str:
    return (
        metadata.distribution("prisar").read_text("licenses/LICENSE")
        or metadata.metadata("prisar")["License-Expression"]
    )


def write_wheel(folder: Path) -> str:
    """Repack the running code as a wheel, and return its name. An install has no pyproject.toml to build from."""
    stem = f"prisar-{metadata.version('prisar')}"
    fields = ("Metadata-Version", "Name", "Version", "Summary", "License-Expression", "Requires-Python")
    header = [f"{field}: {metadata.metadata('prisar')[field]}" for field in fields]
    info = {
        "METADATA": "\n".join([*header, *(f"Requires-Dist: {line}" for line in requirements()), ""]),
        "WHEEL": "Wheel-Version: 1.0\nGenerator: prisar\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": metadata.distribution("prisar").read_text("entry_points.txt") or "",
        "licenses/LICENSE": licence(),
    }
    contents = {name: path.read_bytes() for name, path in package_files().items()}
    contents |= {f"{stem}.dist-info/{name}": text.encode() for name, text in info.items()}
    record = [
        f"{name},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b'=').decode()},{len(data)}\n"
        for name, data in contents.items()
    ]
    contents[f"{stem}.dist-info/RECORD"] = "".join([*record, f"{stem}.dist-info/RECORD,,\n"]).encode()
    with ZipFile(folder / f"{stem}-py3-none-any.whl", "w", ZIP_DEFLATED) as wheel:
        for name, data in contents.items():
            wheel.writestr(name, data)
    return f"{stem}-py3-none-any.whl"
