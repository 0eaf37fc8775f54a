"""A run's figures, in words for the terminal."""

from typing import Any

from common.evaluation.metrics import FIGURES

_MEANINGS = {
    "zsl_top1": "accuracy on unseen classes, when only they compete",
    "unseen": "accuracy on unseen classes, when all compete",
    "seen": "accuracy on seen classes, when all compete",
    "harmonic": "the harmonic mean of U and S",
}


def summary(results: dict[str, Any]) -> str:
    """The figures, what they were measured on, and what each one means."""
    if results.get("measured_on", "nothing") == "nothing":
        return "No figures: there are no test rows, and too few labelled rows to estimate from."
    lines, shown = [], set()
    if results["measured_on"] == "test":
        marks = [
            name.replace("_", "-") for name in ("transductive", "few_shot") if results.get(name)
        ]
        title = f"Test ({', '.join(marks)})" if marks else "Test"
        names = {**FIGURES, "calibration_error": "calibration error"}
        shown = {name for name in names if results.get(name) is not None}
        lines.append(
            f"{title}: "
            + "  ".join(f"{v} {results[k]:.1f}" for k, v in names.items() if k in shown)
        )
    estimate, ranges = results.get("validation"), results.get("validation_range") or {}
    if estimate and "harmonic" not in shown:
        cells = [
            f"{short} {estimate[name]:.1f}"
            + (" ({:.0f} to {:.0f})".format(*ranges[name]) if ranges else "")
            for name, short in FIGURES.items()
            if estimate.get(name) is not None
        ]
        lines.append("Estimate from held-out classes: " + "  ".join(cells))
        lines.append("  It is for new rows, and four times in five the truth lies in the range.")
        shown |= set(estimate)
    lines += [
        f"  {FIGURES[name]}: {words}, in percent"
        for name, words in _MEANINGS.items()
        if name in shown
    ]
    return "\n".join(lines)
