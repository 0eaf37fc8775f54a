"""A list of names, one on each line."""

import re
from pathlib import Path

from common.readers.charsets import read_text
from common.reading import Reading


def read_list(path: Path, reading: Reading) -> tuple[list[str], list[str]]:
    """The name on each line, and the numbers in front of them, if they have any."""
    lines = [line.strip() for line in read_text(path, reading).splitlines() if line.strip()]
    lines = [
        line[1:-1].replace('""', '"') if line[0] == line[-1] == '"' else line for line in lines
    ]
    lines = [line for line in lines if not line.startswith("```")]
    numbered = [found for line in lines if (found := re.fullmatch(r"(\d+)[.):]?[\s,;]+(.+)", line))]
    if len(numbered) < len(lines):
        return lines, []
    return [found[2] for found in numbered], [found[1] for found in numbered]
