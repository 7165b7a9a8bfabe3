"""What a notebook shows for a graph."""

from __future__ import annotations

import base64
import shutil
import subprocess
from collections.abc import Callable

from .._image.image import Image
from .._support import html
from .._support.text import counted

# A larger picture can't be read, and takes Graphviz seconds to lay out.
_MAX_ROWS = 100
_MAX_ARROWS = 400
_SECONDS_TO_DRAW = 10


def summary(rows: int, classes: int, image_of: Callable[[], Image]) -> str:
    """The graph's size, and if it is small, its picture, or without Graphviz its first rows."""
    facts = [counted(rows, "row"), counted(classes, "class", "classes")]
    if not 0 < rows <= _MAX_ROWS:
        return html.summary("EGraph", facts, "")
    image = image_of()
    return html.summary("EGraph", facts, _picture(image) or image._repr_html_())


def _picture(image: Image) -> str | None:
    if len(image.children) > _MAX_ARROWS or (dot := shutil.which("dot")) is None:
        return None
    source = image.to_dot().encode()
    try:
        drawn = subprocess.run(
            [dot, "-Tsvg"], input=source, capture_output=True, check=True, timeout=_SECONDS_TO_DRAW
        )
    except (OSError, subprocess.SubprocessError):
        return None
    # Notebooks strip inline SVG from output that they don't trust, but keep images.
    data = base64.b64encode(drawn.stdout).decode()
    return f'<img alt="The graph\'s classes and rows" src="data:image/svg+xml;base64,{data}">'
