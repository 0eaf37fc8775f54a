"""What `data`, `features` and `graph` may name. Light enough to check before any import."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common.errors import InputError, listing, suggestion

EMBEDDED = "digit_pairs"
BENCHMARKS = ("AWA2", "CUB", "APY", "SUN", "AWA1")
GRAPHS = ("auto", "none", "flat")
DEFAULT_BACKBONE = "hf://facebook/dinov2-small"
NAMES_BACKBONE = "hf://google/siglip-base-patch16-224"
TEXT_MODEL = "hf://sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_NAMES_BACKBONE = "hf://google/siglip2-base-patch16-224"
MULTILINGUAL_TEXT_MODEL = "hf://sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def locate(
    data: str | Path, features: str | Sequence[str] = "res101", graph: str | Path = "auto"
) -> str | Path:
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
    for stem in several(features) if (folder / "att_splits.mat").exists() else ():
        if not (folder / f"{stem}.mat").exists():
            others = sorted({path.stem for path in folder.glob("*.mat")} - {"att_splits"})
            hint = f" Choose --features from {listing(others)}." if others else ""
            raise InputError(f"{folder / f'{stem}.mat'} does not exist.{hint}")
    return folder


def several(values: Any) -> list[Any]:
    """One value, or a list of them, as a list with none twice."""
    return (
        [v for n, v in enumerate(values) if v not in values[:n]]
        if isinstance(values, list | tuple)
        else [values]
    )
