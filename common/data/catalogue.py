"""What `data`, `features` and `graph` may name. Light enough to check before any import."""

from pathlib import Path

from common.errors import InputError, listing, suggestion

EMBEDDED = "digit_pairs"
BENCHMARKS = ("AWA2", "CUB", "APY", "SUN", "AWA1")
GRAPHS = ("auto", "none", "flat")
DEFAULT_BACKBONE = "hf://facebook/dinov2-small"


def locate(data: str | Path, features: str = "res101", graph: str | Path = "auto") -> str | Path:
    """The name of a known data set, or the path of a folder whose named files exist."""
    if graph not in GRAPHS and not Path(graph).expanduser().is_file():
        raise InputError(f"The graph must be {listing(GRAPHS)} or a file, but {graph} is neither.")
    known = {name.lower(): name for name in (EMBEDDED, *BENCHMARKS)}
    folder = Path(data).expanduser()
    if isinstance(data, str) and data.lower() in known and not folder.is_dir():
        return known[data.lower()]
    if not str(data) or not folder.is_dir():
        raise InputError(
            f"The data must be {', '.join(known.values())} or a folder, but {str(data)!r} "
            f"is neither.{suggestion(str(data), known.values())}"
        )
    if (folder / "att_splits.mat").exists() and not (folder / f"{features}.mat").exists():
        others = sorted({path.stem for path in folder.glob("*.mat")} - {"att_splits"})
        hint = f" Choose --features from {listing(others)}." if others else ""
        raise InputError(f"{folder / f'{features}.mat'} does not exist.{hint}")
    return folder
