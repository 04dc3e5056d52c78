"""Writes that are whole or absent."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling at which to write a file or folder; it becomes `path` if all goes well."""
    partial = path.with_name(f".partial-{path.name}")
    remove(partial)
    try:
        yield partial
        if partial.is_file():
            with partial.open("r+b") as file:
                os.fsync(file)
        partial.replace(path)
    finally:
        remove(partial)
