"""Run by `make docs`: fails on a link to a file that the built site lacks.

The generator checks links to pages, anchors and pictures, but not to other files, such as examples.
"""

import re
import sys
from pathlib import Path
from urllib.parse import unquote

pages = sorted(Path(sys.argv[1]).rglob("*.html"))
assert pages, "the site has no pages"
broken = [
    f"{page}: {link} is not in the site. Is it among the Makefile's MANUAL?"
    for page in pages
    for link in re.findall(r'<a [^>]*href="(?!\w+:|/)([^"#]+)', page.read_text("utf-8"))
    if not (page.parent / unquote(link)).exists()
]
sys.exit("\n".join(broken) or None)
