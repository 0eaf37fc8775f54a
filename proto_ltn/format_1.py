"""Opens PROTO-LTN as format 1 saved it."""

import dataclasses
from typing import Any

import numpy as np

from common.scoring.head import Evidence
from common.versions import FORMAT_1_COUNT
from proto_ltn import kernel


def rescale_calibration(model: Any) -> None:
    """The kernel model's scores left out alpha."""
    chosen, found = model.chosen, model.calibration
    if found and chosen.grounding == "kernel" and chosen.predicate != "relation":
        held_out = found.held_out
        model.calibration = dataclasses.replace(
            found,
            offset=chosen.alpha * found.offset,
            temperature=chosen.alpha * found.temperature,
            held_out=held_out and held_out._replace(margin=chosen.alpha * held_out.margin),
        )


def restore_grounding(model: Any, store: Any) -> None:
    """There was no head, and the kernel model had two dense layers."""
    counts, grounding = (
        np.where(model.trained, FORMAT_1_COUNT, 0),
        getattr(model, "grounding", None),
    )
    model.start_head(Evidence(counts, np.zeros((len(counts), model.width))))
    if grounding is None or model.chosen.grounding != "kernel":
        return
    paths = [f"grounding/prototypes/layers/{name}" for name in ("dense", "dense_1")]
    basis, weights = (np.array(store.get(path)["0"], float) for path in paths)
    root = kernel.kernel_root(grounding.seen_kernel(model.classes))
    decay = model.chosen.ridge * FORMAT_1_COUNT
    grounding.regression.store(slopes=root.T @ basis @ weights, decay=decay, rows=counts.sum())
    embedding = store.get("grounding/embedding")
    grounding.blocks[0].whitening.store(centre=embedding["0"], matrix=embedding["1"])
    model.adapt_predicates()
