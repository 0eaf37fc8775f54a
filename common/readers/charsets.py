"""Bytes to text."""

import codecs
import io
from pathlib import Path

import chardetng_py
import webencodings

from common.errors import decoding
from common.limits import check_memory
from common.reading import Reading

_TELLING_BYTES = 2**19  # The detector reads only a few million a second.


def read_text(path: Path, reading: Reading) -> str:
    """Decodes as a browser in Western Europe does, unless the user named the encoding.

    Every line ends in a line feed.
    """
    check_memory(f"Reading {path}", 4 * path.stat().st_size)
    raw = path.read_bytes()
    name = reading.encoding or chardetng_py.detect(_telling_lines(raw), allow_utf8=True, tld=b"fr")
    codec = codecs.lookup(name) if reading.encoding else None
    with decoding(path, f"{name} text"):
        encoding = webencodings.Encoding(codec.name, codec) if codec else name
        text, used = webencodings.decode(raw, encoding, "strict" if codec else "replace")
    reading.encodings[path] = used.name
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _telling_lines(raw: bytes) -> bytes:
    """The first of those that are not plain ASCII, which says nothing of an encoding."""
    found = bytearray()
    for line in io.BytesIO(raw):
        if len(found) < _TELLING_BYTES and (not line.isascii() or b"\x1b" in line):
            found += line
    return bytes(found)
