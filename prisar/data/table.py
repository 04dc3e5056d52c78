"""Tables of labels, as people save them."""

import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from prisar.core.errors import InputError
from prisar.core.label import name_key

HEADERS = {
    "file_name": ("path", "file", "file_path", "image", "image_path"),
    "target": ("class", "label", "class_name", "target_type"),
    "azimuth_deg": ("azimuth", "az", "azimuth_angle", "azimuth_degrees", "aspect", "aspect_deg"),
    "depression_deg": ("depression", "depression_angle", "depression_degrees"),
    "polarization": ("polarisation", "pol"),
    "band": (),
    "resolution_m": ("resolution",),
    "range_spacing_m": ("range_spacing",),
    "cross_range_spacing_m": ("cross_range_spacing",),
    "plane": (),
    "scale": (),
    "radar_side": (),
    "azimuth_zero_deg": ("azimuth_zero",),
    "azimuth_direction": (),
    "seed": (),
    "source": (),
}
FORMULA = re.compile(r"^(?='*[=+\-@])")  # what a spreadsheet would run; written behind an apostrophe


@dataclass(frozen=True)
class Row:
    where: str  # the file and line, for messages
    cells: dict[str, str]  # by our own column names; empty cells are left out

    def number(self, column: str) -> float | None:
        if column not in self.cells:
            return None
        text = re.sub(r"\s*(°|deg(rees?)?|m)$", "", self.cells[column], flags=re.IGNORECASE)
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{self.where}: {column} is {self.cells[column]!r}, which is not a number.")
        return value


def read_table(path: Path) -> list[Row]:
    """The rows under the first line that names a file column and a target column."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not a table in UTF-8 text. Save it as 'CSV UTF-8'.") from error
    for delimiter in ",;\t|":
        for start, (where, header) in enumerate(islice(_lines(path, text, delimiter, strict=False), 50)):
            columns = _columns(where, header)
            if {"file_name", "target"} <= columns.keys():
                body = islice(_lines(path, text, delimiter, strict=True), start + 1, None)
                return [_row(*line, columns, len(header)) for line in body if any(line[1]) and line[1] != header]
    raise InputError(f"{path} has no header with a file_name (or path) column and a target (or class) column.")


def _lines(path: Path, text: str, delimiter: str, strict: bool) -> Iterator[tuple[str, list[str]]]:
    """Unless `strict`, a stray quote swallows the lines after it."""
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield f"{path}, line {line}", [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line} cannot be read ({error}). Look for a stray quote.") from error


def _columns(where: str, header: list[str]) -> dict[str, int]:
    keys, columns = [name_key(cell) for cell in header], {}
    for column, others in HEADERS.items():
        key = next((key for key in map(name_key, (column, *others)) if key in keys), None)
        if key is not None:
            if keys.count(key) > 1:
                raise InputError(f"{where}: two columns are called {header[keys.index(key)]!r}. Keep one.")
            columns[column] = keys.index(key)
    return columns


def _row(where: str, cells: list[str], columns: dict[str, int], width: int) -> Row:
    if any(cells[width:]):
        raise InputError(f"{where} has more cells than the header. Put quotes round values with commas.")
    found = {name: cells[index] for name, index in columns.items() if index < len(cells) and cells[index]}
    for needed in ("file_name", "target"):
        if needed not in found:
            raise InputError(f"{where} has no {needed}. Fill it in or delete the line.")
    return Row(where, {name: cell.removeprefix("'") if FORMULA.match(cell) else cell for name, cell in found.items()})
