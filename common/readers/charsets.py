"""Bytes to text."""

import codecs
from pathlib import Path

import chardetng_py
import webencodings

from common.errors import decoding
from common.limits import check_memory
from common.reading import Reading


def read_text(path: Path, reading: Reading) -> str:
    """Decodes as a browser in Western Europe does, unless the user named the encoding.

    Every line ends in a line feed.
    """
    check_memory(f"Reading {path}", 4 * path.stat().st_size)
    raw = path.read_bytes()
    name = reading.encoding or chardetng_py.detect(raw, allow_utf8=True, tld=b"fr")
    codec = codecs.lookup(name) if reading.encoding else None
    with decoding(path, f"{name} text"):
        encoding = webencodings.Encoding(codec.name, codec) if codec else name
        text, used = webencodings.decode(raw, encoding, "strict" if codec else "replace")
    reading.encodings[path] = used.name
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
