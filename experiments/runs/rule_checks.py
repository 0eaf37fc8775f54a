"""How often each class's rule holds on the training rows, which finds wrong knowledge."""

from typing import Any

import numpy as np

from common.data.dataset import Rows
from common.evaluation.folds import balanced_sample
from experiments.shared import cli

_ROWS, _NAMED = 5_000, 5  # that are checked, and rules that the terminal names, at most


def rule_checks(model: Any, training: Rows) -> list[dict[str, Any]]:
    """Its mean truth in percent, on its `own` class's rows and on the `others`. Worst first."""
    rules = model.classes.rules
    if not (rules and len(training) and hasattr(model, "rule_truths")):
        return []
    rows, lines = training.take(balanced_sample(training.labels, _ROWS)), []
    truths = 100 * model.rule_truths(rows.features, list(rules.values())).T
    for (name, rule), truth in zip(rules.items(), truths, strict=True):
        is_own = np.asarray(rows.labels) == model.classes.index[name]
        own, others = (
            round(float(truth[m].mean()), 1) if m.any() else None for m in (is_own, ~is_own)
        )
        lines.append({"class": name, "rule": rule.text, "own": own, "others": others})
    lines.sort(key=lambda line: 101 if line["own"] is None else line["own"])
    for line in lines[:_NAMED]:
        is_exact = bool(rules[line["class"]].comparisons)
        if line["own"] is not None and line["own"] < (50 if is_exact else line["others"] or 0):
            cli.say(f"The rule of {line['class']!r} holds on only {line['own']:.0f}% of its rows.")
    return lines
