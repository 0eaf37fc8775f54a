"""Opens PROTO-LTN as earlier formats saved it. Today's scorer includes theirs as special cases."""

import dataclasses
from typing import Any

import numpy as np

from common.base import PrototypeModel
from common.layers.state import states_of
from common.migrations import format_1
from common.migrations.format_2 import fill, saved_at
from common.scoring.table import Evidence
from common.settings import ATTRIBUTE_SCALINGS
from proto_ltn.attributes import AttributePredicates
from proto_ltn.kernel import likeness
from proto_ltn.kernel.grounding import KernelGrounding
from proto_ltn.rules import UsualReadings


def rescale_format_1(model: PrototypeModel) -> None:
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


def restore_kernel(grounding: KernelGrounding, chosen: Any) -> None:
    """Both formats had one Gaussian, no constant, and their kernel in the settings."""
    weights = [scaling == (chosen.attribute_scaling or "none") for scaling in ATTRIBUTE_SCALINGS]
    grounding.kernel.store(
        width=chosen.kernel_width or 1,
        mix=[*weights, chosen.text_weight or 0, chosen.graph_weight or 0],
        constant=0,
        power=chosen.attribute_power or 1,
    )
    for layer in states_of(grounding):
        layer.is_migrated = True


def restore_format_1(model: PrototypeModel, grounding: Any, store: Any) -> None:
    """There was no head, and the kernel model had two dense layers."""
    counts, chosen = format_1.counts(model), model.chosen
    model.start_head(Evidence(counts, np.zeros((len(counts), model.width))), chosen.alpha)
    if not isinstance(grounding, KernelGrounding):
        return
    paths = [f"grounding/prototypes/layers/{name}" for name in ("dense", "dense_1")]
    basis, weights = (saved_at(store, path)["0"].astype(float) for path in paths)
    slopes = likeness.kernel_root(grounding.seen_kernel(model.classes)).T @ basis @ weights
    grounding.regression.store(
        slopes=slopes, decay=chosen.ridge * format_1.COUNT, rows=counts.sum()
    )
    embedding, block = saved_at(store, "grounding/embedding"), grounding.blocks[0]
    block.store(power=chosen.power, unit_rows=chosen.scaling == "rows")
    block.store(centre=embedding["0"], matrix=embedding["1"])


def restore_format_2_grounding(
    model: PrototypeModel, grounding: KernelGrounding, store: Any
) -> None:
    if not model.trained.any():
        _restore_led_by_names(model, grounding)
        return
    for number, block in enumerate(grounding.blocks):
        path = f"grounding/blocks/block_{number}".removesuffix("_0")
        fill(block, store, f"{path}/whitening")
        if straying := saved_at(store, f"{path}/straying"):
            block.store(median=straying["median"], spread=straying["scale"])
    for name in ("misses", "wording", "regression"):
        fill(getattr(grounding, name), store, f"grounding/{name}")
    grounding.misses.store(duals=grounding.misses.axes.value)
    if model.source.text:
        words = model.classes.embeddings[str(model.source.backbone)]
        grounding.wording.store(origin=words[model.trained].mean(axis=0))


def _restore_led_by_names(model: PrototypeModel, grounding: KernelGrounding) -> None:
    """Each view was at length one, and `crowding` weighed how far a prototype had moved."""
    widths = model.source.view_widths(model.width)
    for block, width in zip(grounding.blocks, widths, strict=False):
        block.store(
            unit_rows=1, scale=np.full(width, len(widths) ** -0.5), axes=np.zeros((0, width))
        )
    model.head.store(centring=1, restraint=model.head.crowding.value)


def restore_format_2_predicates(predicates: AttributePredicates, width: int, store: Any) -> None:
    """It had either naive Bayes, on every column, or the probe."""
    path = "layers/attribute_predicates"
    for name in ("straying", "of_readings", "of_straying"):
        fill(getattr(predicates, name), store, f"{path}/bayes/{name}")
    for name in ("probe", "conjunct"):
        fill(getattr(predicates, name), store, f"{path}/{name}")
    if predicates.of_readings.bias.shape[0]:
        predicates.bayes.store(columns=np.arange(width), share=1)
    predicates.bayes.is_migrated = predicates.shrinkage.is_migrated = True


def restore_usual_readings(usual: UsualReadings, model: PrototypeModel) -> None:
    """No format kept any, so a later rule's comparisons count as holding half of the time."""
    usual.store(labels=np.flatnonzero(model.seen), former=np.zeros(len(model.classes)))
    usual.store(rows=format_1.counts(model).sum())
    usual.is_migrated = True
