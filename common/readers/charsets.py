"""Bytes to text."""

from pathlib import Path

import chardetng_py
import webencodings

from common.limits import check_memory


def read_text(path: Path) -> str:
    """Decodes as a browser in Western Europe does, which settles short files for Windows-1252."""
    check_memory(f"Reading {path}", 4 * path.stat().st_size)
    raw = path.read_bytes()
    return webencodings.decode(raw, chardetng_py.detect(raw, allow_utf8=True, tld=b"fr"))[0]
