"""Which of the kernel grounding's settings a problem has a use for, and which are left open."""

from typing import Any

import numpy as np

from common.data.classes import Classes
from common.data.sampling import Survey
from common.data.source import Source
from common.settings import ATTRIBUTE_SCALINGS
from proto_ltn.kernel import likeness
from proto_ltn.kernel.values import SCALARS, Values, given_values, values_at
from proto_ltn.kernel.views import View, views_of
from proto_ltn.settings import ProtoLTNSettings

NO_PRIOR = dict.fromkeys(["crowding", "spread", "miss_bonus", "restraint"], 0)
_UNTRAINED = {"attribute_power": 0.65, "neighbours": 2}


def narrowed(settings: ProtoLTNSettings, classes: Classes, source: Source) -> ProtoLTNSettings:
    """With 0 for whatever the problem lacks, and with what coarser settings say of finer ones."""
    lacks = {
        "graph_weight": not classes.graph,
        "text_weight": not likeness.further_embeddings(classes),
        "word_share": not source.text,
        "name_weight": not source.worded_view,
        "attribute_weight": not classes.has_attributes,
        "bayes_share": not classes.has_attributes,
        "column_share": source.worded_view,  # Such models are trained to be compared by direction.
        "stray_share": source.worded_view,
    }
    scaling = settings.attribute_scaling
    implied = {
        "cosine": None if settings.directions is None else float(settings.directions),
        "column_share": settings.scaling and float(settings.scaling == "columns"),
        "bayes_share": settings.attribute_model and float(settings.attribute_model == "bayes"),
        "scaling_weights": scaling and ",".join(str(int(s == scaling)) for s in ATTRIBUTE_SCALINGS),
    }
    zeros = {name: 0 for name, is_lacking in lacks.items() if is_lacking}
    return settings.filled(**implied).filled(**zeros, **_UNTRAINED)


def weighted_views(survey: Survey, source: Source, settings: ProtoLTNSettings) -> list[View | None]:
    """With None for each that the `settings` give no weight."""
    views = views_of(survey, source, settings)
    weights = values_of(settings, source).weights_of_views.numpy()
    return [view if weight else None for view, weight in zip(views, weights, strict=True)]


def is_complete(settings: ProtoLTNSettings, source: Source) -> bool:
    """Whether none is open but the offset and the temperature, which folds can fit."""
    given = given_values(settings, len(source.view_widths(1)))
    return not np.isnan(np.delete(given, list(map(SCALARS.index, ["offset", "temperature"])))).any()


def values_of(settings: ProtoLTNSettings, source: Source) -> Values:
    """Any that is open is in the middle of its range."""
    given = given_values(settings, len(source.view_widths(1)))
    return values_at(np.zeros_like(given), given)


def evidence_switches(
    chosen: ProtoLTNSettings, classes: Classes, source: Source
) -> dict[str, dict[str, Any]]:
    """Each kind of evidence that the problem has, and the settings that leave it out."""
    kinds = {
        "mean_share": "The seen classes' own means, beyond their descriptions",
        "graph_weight": "The label graph",
        "text_weight": "Names and sentences, in placing prototypes",
        "name_weight": "A row's match with each name",
        "attribute_weight": "The attributes that a row shows",
        "stray_share": "How far readings stray",
    }
    whole = narrowed(ProtoLTNSettings(), classes, source)
    switches: dict[str, dict[str, Any]] = {
        words: {name: 0} for name, words in kinds.items() if getattr(whole, name) is None
    }
    weights = (chosen.view_weights or "").split(",")
    for number, (_, view) in enumerate(source.views):
        others = [*weights[:number], "0", *weights[number + 1 :]]
        if any(map(float, others)):
            name = view.feature_file or view.backbone
            switches[f"The view {name}"] = {"view_weights": ",".join(others)}
    return switches
