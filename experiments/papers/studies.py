"""The comparisons that `gzsl study` makes, as data."""

from typing import NamedTuple

from experiments.shared.recipes import Recipe


class Variant(NamedTuple):
    label: str
    recipe: Recipe
    graph: str = "auto"
    transductive_weight: float = 0.0


_KERNEL = Recipe()  # Episodes train the other settings around the one that a variant fixes.
_REFINED = _KERNEL.changed(folds=2, epochs=5)
_NETWORK = Recipe("proto_ltn", "paper").changed(folds=1, epochs=10, offset=None)
_CADA, _GRAPH = Recipe("cada_vae", "paper"), Recipe("graph_prior_vae", "paper")
# Eq. 9 as a mean over the batch of 50, or as a sum over the prior's nodes once an epoch. On CUB,
# the second weighs as much as these rates do at every step.
_MEAN = _GRAPH.changed(prior_rate=0.001434)
_ONCE_FLAT, _ONCE_FULL = _GRAPH.changed(prior_rate=0.0005), _GRAPH.changed(prior_rate=0.0023)
_TUNED_VAE = Recipe("cada_vae", "tuned", {"folds": 2})

STUDIES = {
    "kernel": [
        Variant("All ingredients", _KERNEL),
        Variant("No graph", _KERNEL, "none"),
        Variant("Starting values, untrained", _KERNEL.changed(steps=0)),
        Variant("No whitening", _KERNEL.changed(shrinkage=1e4)),
        Variant("No feature power", _KERNEL.changed(power=1)),
        Variant("No attribute power", _KERNEL.changed(attribute_power=1)),
        Variant("Linear kernel", _KERNEL.changed(kernel_width=0.01)),
        Variant("No shrinking of missed directions", _KERNEL.changed(miss_shrinkage=0)),
        Variant("No crowding term", _KERNEL.changed(crowding=0)),
        Variant("Distances, not directions", _KERNEL.changed(directions=False)),
        Variant("No heavy tail", _KERNEL.changed(tail=0)),
        Variant("One scaling of the attributes", _KERNEL.changed(attribute_scaling="rows")),
        Variant("One neighbour", _KERNEL.changed(neighbours=1)),
    ],
    "predicates": [
        Variant("Euclidean, as published", _NETWORK),
        Variant("Euclidean, w_n = 1", _NETWORK.changed(negative_weight=1)),
        Variant("Euclidean, w_n = 10", _NETWORK.changed(negative_weight=10)),
        Variant("Cosine", _NETWORK.changed(predicate="cosine", alpha=1)),
        Variant(
            "Cosine, exclusive", _NETWORK.changed(predicate="cosine", alpha=20, exclusive=True)
        ),
        Variant("Relation, w_n = 100", _NETWORK.changed(predicate="relation", negative_weight=100)),
        Variant("Relation, exclusive", _NETWORK.changed(predicate="relation", exclusive=True)),
    ],
    "axioms": [
        Variant("No further axiom", _REFINED),
        Variant("Taxonomy, weight 10", _REFINED.changed(taxonomy_weight=10)),
        Variant("Taxonomy, weight 100", _REFINED.changed(taxonomy_weight=100)),
        Variant("Transductive, weight 10", _REFINED, transductive_weight=10),
        Variant("Transductive, weight 100", _REFINED, transductive_weight=100),
    ],
    "readings": [
        Variant("CADA-VAE", _CADA),
        Variant("Flat graph, Eq. 9 summed over the batch", _GRAPH, "flat"),
        Variant("Flat graph, Eq. 9 as a mean", _MEAN, "flat"),
        Variant("Flat graph, Eq. 9 once an epoch", _ONCE_FLAT, "flat"),
        Variant("Full graph, Eq. 9 summed over the batch", _GRAPH),
        Variant("Full graph, Eq. 9 as a mean", _MEAN),
        Variant("Full graph, Eq. 9 once an epoch", _ONCE_FULL),
    ],
    "tuned_vae": [
        Variant("CADA-VAE, all ingredients", _TUNED_VAE),
        Variant("With the graph prior", Recipe("graph_prior_vae", "tuned", {"folds": 2})),
        Variant("No offset", _TUNED_VAE.changed(offset=0)),
        Variant("No crowding term", _TUNED_VAE.changed(crowding=0)),
        Variant("Logistic classifier", _TUNED_VAE.changed(classifier="logistic")),
        Variant("No whitening", _TUNED_VAE.changed(shrinkage=1e4)),
    ],
}
