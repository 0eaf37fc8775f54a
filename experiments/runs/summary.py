"""A run's figures, in words for the terminal."""

from collections.abc import Mapping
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
    lines, shown = [*in_words(results), ""], set()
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
    estimate = results.get("validation")
    if estimate and "harmonic" not in shown:
        lines.append(f"Estimate from held-out classes: {estimate_of(results)}")
        lines.append("  It is for new rows, and four times in five the truth lies in the range.")
        shown |= set(estimate)
    lines += [
        f"  {FIGURES[name]}: {words}, in percent"
        for name, words in _MEANINGS.items()
        if name in shown
    ]
    return "\n".join([*lines, *pile_expectation(results)])


def in_words(results: Mapping[str, Any]) -> list[str]:
    """S and U as sentences, from the test rows or else from the estimate."""
    rows, sentences = results.get("inputs") or "rows", []
    marks = [name.replace("_", "-") for name in ("transductive", "few_shot") if results.get(name)]
    others = "that had only a few" if results.get("few_shot") else "that were only described"
    for name, classes in (("seen", "that have examples"), ("unseen", others)):
        tested = results.get(name) if results.get("measured_on") == "test" else None
        if tested is not None:
            note = f" ({', '.join(marks)})" if marks else ""
            sentences.append(
                f"Right on {tested:.0f}% of the test {rows} of classes {classes}{note}."
            )
        elif (expected := (results.get("validation") or {}).get(name)) is not None:
            sentences.append(
                f"Should be right on about {expected:.0f}% of new {rows} of classes {classes}."
            )
    return sentences


def estimate_of(results: dict[str, Any]) -> str:
    estimate, ranges = results.get("validation") or {}, results.get("validation_range") or {}
    cells = [
        f"{short} {estimate[name]:.1f}"
        + (" ({:.0f} to {:.0f})".format(*ranges[name]) if ranges else "")
        for name, short in FIGURES.items()
        if estimate.get(name) is not None
    ]
    return "  ".join(cells) or "none"


def pile_expectation(results: dict[str, Any]) -> list[str]:
    """What the run expects of its unlabelled rows, if it has any."""
    pile = results.get("pile")
    if not pile:
        return []
    if pile["gain"] is None:
        return ["There are too few labelled rows to measure what the unlabelled ones are worth."]
    if not pile["worth"]:
        return [
            "The unlabelled rows count for nothing, as held-out classes gained none from theirs."
        ]
    return [
        f"The unlabelled rows count {'fully' if pile['worth'] == 1 else 'in part'}. On held-out "
        f"rows, a pile of every class gained {pile['gain']:.1f} points."
    ]
