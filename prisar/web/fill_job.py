"""`fill` on uploaded files, in a process of its own so that it can be cancelled at once."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from threading import Event, Thread
from zipfile import BadZipFile, ZipFile

from prisar.core.errors import InputError
from prisar.core.progress import LIVE_VARIABLE
from prisar.web.visitor import scratch

MAX_UNPACKED_BYTES, MAX_UNPACKED_FILES = 2_000_000_000, 100_000


def gather(uploads: list[str], folder: Path) -> Path:
    """Put loose files and the contents of zips into a new folder, and return the innermost that holds them all."""
    folder.mkdir()
    for upload in map(Path, uploads):
        if upload.suffix.lower() == ".zip":
            _unpack(upload, folder)
        else:
            shutil.copyfile(upload, _unused(folder, upload.name))
    while len(inside := [path for path in folder.iterdir() if path.name != "__MACOSX"]) == 1 and inside[0].is_dir():
        folder = inside[0]
    return folder


def _unpack(upload: Path, folder: Path) -> None:
    try:
        with ZipFile(upload) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if len(members) > MAX_UNPACKED_FILES or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{upload.name} unpacks to over 2 GB or {MAX_UNPACKED_FILES:,} files. Use `prisar fill`."
                )
            for member in members:
                _unused(folder, member.filename)
                archive.extract(member, folder)
    except (BadZipFile, RuntimeError) as error:
        raise InputError(f"Cannot unpack {upload.name}: {error}") from error


def _unused(folder: Path, name: str) -> Path:
    if not (folder / name).resolve().is_relative_to(folder.resolve()) or (folder / name).exists():
        raise InputError(f"{name} comes twice, or leads out of its zip. Put the chips in one zip, with their folders.")
    return folder / name


class FillJob:
    def __init__(self, arguments: list[str], out: Path) -> None:
        self.out, self.ended, self._lines = out, Event(), ["Starting"]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "prisar", "fill", *arguments, "--out", str(out)],
            env=os.environ | {LIVE_VARIABLE: "1", "PYTHONUTF8": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        Thread(target=self._listen, daemon=True).start()

    @property
    def running(self) -> bool:
        return not self.ended.is_set()

    @property
    def log(self) -> str:
        return "\n".join(self._lines)

    def cancel(self) -> None:
        self.process.kill()
        self.ended.wait()

    def archive(self) -> str:
        return shutil.make_archive(str(scratch("prisar-fill")), "zip", self.out)

    def _listen(self) -> None:
        with self.process:
            for line in filter(None, map(str.strip, self.process.stdout or ())):
                # A stage's progress replaces its last line.
                self._lines = [*(old for old in self._lines if not old.endswith(" left")), line]
        if self.process.returncode:
            self._lines.append("Stopped before the end.")
        self.ended.set()
