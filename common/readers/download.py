"""Fetches the xlsa17 archive into the user's cache, once."""

import shutil
import tempfile
import zipfile
from pathlib import Path

import pooch
from filelock import FileLock

from common.errors import InputError, decoding
from common.files import SCRATCH_PREFIX, atomic, cache_folder
from common.limits import check_limit
from common.readers.xlsa17 import COUNTS, SPLITS, benchmark_name, read_xlsa17

XLSA17_URL = "https://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip"
_FILES = (SPLITS, "res101.mat")
_RETRIES = 3


def fetch(url: str, target: Path, sha256: str | None = None) -> Path:
    """Downloads `url` with a progress bar, unless it is there. A failure leaves no `target`."""
    pooch.get_logger().setLevel("WARNING")
    name = target.name
    store = pooch.Pooch(target.parent, "", {name: sha256}, {name: url}, retry_if_failed=_RETRIES)
    return Path(store.fetch(name, downloader=pooch.HTTPDownloader(progressbar=True, timeout=30)))


def benchmark_folder(name: str) -> Path:
    """The cached folder of one benchmark. The first call unpacks all five."""
    root = cache_folder() / "xlsa17"
    folder = root / name
    if (folder / SPLITS).exists():
        return folder
    root.mkdir(parents=True, exist_ok=True)
    by_hand = (
        f"To install it by hand, put {' and '.join(_FILES)} from the archive's "
        f"xlsa17/data/{name} into {folder}, or pass their folder as --data."
    )
    with FileLock(root / ".lock"):
        if (folder / SPLITS).exists():
            return folder
        for abandoned in root.glob(f"{SCRATCH_PREFIX}*"):
            shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=root) as scratch:
            try:
                _unpack(fetch(XLSA17_URL, Path(scratch) / "xlsa17.zip"), root, name)
            except (OSError, InputError) as error:
                raise InputError(f"Could not get {XLSA17_URL}: {error}\n{by_hand}") from None
    return folder


def _unpack(archive_path: Path, root: Path, wanted: str) -> None:
    """Copies known members to known names, so no path in the archive is ever written to."""
    with decoding("The download", "a zip archive"), zipfile.ZipFile(archive_path) as archive:
        for name in sorted(COUNTS, key=lambda name: name != wanted):
            members = {file: f"xlsa17/data/{name}/{file}" for file in _FILES}
            offered = set(members.values()) <= set(archive.namelist())
            if name != wanted and (not offered or (root / name).exists()):
                continue
            with atomic(root / name) as draft:
                draft.mkdir()
                for file, member in members.items():
                    check_limit("unpacked bytes", archive.getinfo(member).file_size)
                    with archive.open(member) as packed, (draft / file).open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
                # No checksum is published, and the archive has changed over time.
                if name == wanted and benchmark_name(read_xlsa17(draft)) != name:
                    raise InputError(f"Its {name} does not have the published sizes.")
