"""What a process holds, from Linux's /proc."""

import re
from pathlib import Path


def held(name: str, process: int | str = "self") -> int:
    """The bytes that are resident now, for `VmRSS`, or that were at the peak, for `VmHWM`."""
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * int(re.search(name + r":\s*(\d+)", status)[1])
