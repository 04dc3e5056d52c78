import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
WRITES = {"generate": "t72-3.png", "own_mesh": "van.png", "fill": "run/report.html", "share_lora": "lora.png"}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda script: script.stem)
def test_the_example_runs(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), "me/example"])
    runpy.run_path(script)
    assert (tmp_path / WRITES[script.stem]).stat().st_size > 1000
