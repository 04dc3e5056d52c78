"""What every event handler shares."""

import html
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder

from prisar.core.errors import InputError

# Light work has its own lane, so that one visitor's sweep never holds up another's slider.
LIGHT: dict[str, Any] = {"concurrency_id": "light", "concurrency_limit": 4, "api_visibility": "undocumented"}
HEAVY: dict[str, Any] = {"concurrency_id": "heavy", "concurrency_limit": 2, "api_visibility": "undocumented"}
PUBLIC: dict[str, Any] = HEAVY | {"api_visibility": "public"}
LIVE: dict[str, Any] = LIGHT | {"trigger_mode": "always_last", "show_progress": "hidden"}


def as_html(message: object) -> str:
    """A message that may quote a visitor, as text, and without the server's folders."""
    return html.escape(re.sub(re.escape(get_upload_folder()) + r"[/\\][^/\\]+[/\\]", "", str(message)))


@contextmanager
def shown_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise gr.Error(as_html(error), title="Cannot do that", print_exception=False) from error
