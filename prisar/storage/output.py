"""Output folders that are new, empty, or the same job left unfinished."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from prisar.core.errors import InputError
from prisar.storage.atomic import atomic_path, remove

WORK = ".prisar-unfinished"


def check_output(folder: Path) -> None:
    """Refuse a folder that holds anything but an unfinished job. It is quick, so it goes before reading inputs."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a new or empty folder.")
    if (
        folder.is_dir()
        and not (folder / WORK / "job.json").exists()
        and {path.name for path in folder.iterdir()} - {WORK}
    ):
        raise InputError(f"{folder} is not empty. Choose a new or empty folder.")


@contextmanager
def claim_output(folder: Path, job: dict[str, Any]) -> Iterator[Path]:
    """Hold `folder` for `job`, and yield a hidden folder for checkpoints that goes once the job has ended well."""
    check_output(folder)
    work, record = folder / WORK, folder / WORK / "job.json"
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from error
    with lock:
        job = json.loads(json.dumps(job))
        if not record.exists():
            with atomic_path(record) as partial:
                partial.write_text(json.dumps(job))
        earlier = json.loads(record.read_text())
        if differing := [key for key in job | earlier if job.get(key) != earlier.get(key)]:
            raise InputError(
                f"{folder} holds an unfinished run that differs in {', '.join(differing)}. Repeat that run to "
                "finish it, or choose another folder."
            )
        yield work
        record.unlink()
    remove(work)


@contextmanager
def publishing(folder: Path, last: str) -> Iterator[Path]:
    """Yield a new path for a folder whose contents then move into claimed `folder`.

    The file `last`, which readers look for, moves last, so that half a result never passes for a whole one.
    """
    staged = folder / WORK / "staged"
    remove(staged)
    yield staged
    for path in sorted(staged.iterdir(), key=lambda path: path.name == last):
        remove(folder / path.name)
        path.replace(folder / path.name)
