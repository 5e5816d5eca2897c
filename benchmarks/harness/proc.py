"""Reads Linux's /proc."""

import re
from pathlib import Path


def kibibytes(field: str) -> int:
    """A figure of this process's memory, such as VmHWM for its peak."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0])
