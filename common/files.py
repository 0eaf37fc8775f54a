"""Files that appear whole or not at all, and the user's cache."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

SCRATCH_PREFIX = ".gzsl-partial-"


@contextlib.contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yields a path to write a file or a folder at, which becomes `target` on success.

    A folder that is already there is filled, as it may be a mount point, which cannot be replaced.
    """
    with _scratch(target if target.is_dir() else target.parent) as scratch:
        draft = scratch / "draft" / target.name
        draft.parent.mkdir(parents=True)
        yield draft
        if draft.is_file():
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        if not (draft.is_dir() and target.is_dir()):
            draft.replace(target)
        elif not is_vacant(target):
            raise FileExistsError(errno.EEXIST, "Something else has written there", str(target))
        else:  # in the order written, as the last file of a run marks it finished
            for path in sorted(draft.iterdir(), key=lambda path: path.stat().st_mtime_ns):
                path.replace(target / path.name)


@contextlib.contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """Its lock shows that it is in use. Those of processes that were killed are cleared."""
    from filelock import FileLock

    parent.mkdir(parents=True, exist_ok=True)
    for other in parent.glob(f"{SCRATCH_PREFIX}*"):
        # A lock that is held raises an OSError too.
        with contextlib.suppress(OSError), FileLock(other / "lock", blocking=False):
            shutil.rmtree(other, ignore_errors=True)
    scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=parent))
    try:
        with FileLock(scratch / "lock"):
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def is_vacant(folder: Path) -> bool:
    """Whether it holds nothing but gzsl's unfinished drafts, and a new file system's own folder."""
    names = (path.name for path in folder.iterdir())
    return all(name.startswith(SCRATCH_PREFIX) or name == "lost+found" for name in names)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def is_hidden(path: Path) -> bool:
    """Whether a file is one that operating systems and editors leave beside a user's own."""
    stray = path.name.lower() in ("thumbs.db", "desktop.ini", "__macosx")
    return stray or path.name.startswith((".", "~$"))


def cache_folder() -> Path:
    """Where downloads and photo features are kept: `$GZSL_CACHE`, or the system's cache."""
    import pooch

    return Path(os.environ.get("GZSL_CACHE") or pooch.os_cache("gzsl"))
