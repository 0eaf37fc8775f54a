"""Files that appear whole or not at all, and the user's cache."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

SCRATCH_PREFIX = ".gzsl-partial-"


@contextlib.contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yields a path to write a file or a folder at, which becomes `target` on success."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=target.parent))
    try:
        draft = scratch / target.name
        yield draft
        if draft.is_file():
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as draft:
        draft.write_text(text, encoding="utf-8")


def is_hidden(path: Path) -> bool:
    """Whether a file is one that operating systems and editors leave beside a user's own."""
    stray = path.name.lower() in ("thumbs.db", "desktop.ini", "__macosx")
    return stray or path.name.startswith((".", "~$"))


def cache_folder() -> Path:
    """Where downloads and photo features are kept: `$GZSL_CACHE`, or the system's cache."""
    import pooch

    return Path(os.environ.get("GZSL_CACHE") or pooch.os_cache("gzsl"))
