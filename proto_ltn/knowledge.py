"""The knowledge base that the zero-shot and the few-shot model both satisfy."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ltn.core import Formula

from common.errors import InputError
from common.layers.precision import float32_layers
from proto_ltn.axioms import affirmative, negative
from proto_ltn.predicates import Distance, IsNear, IsOfClass, Relation
from proto_ltn.settings import LogicSettings
from proto_ltn.world import World

# A function from a world to a formula, or a Keras layer whose `call` is one.
Axiom = Callable[[Any], Formula]
Axioms = Mapping[Axiom, float] | Iterable[Axiom | tuple[Axiom, float]]


def episode_loss(log_affirmative: tf.Tensor, negative: Any, w_n: float, p_agg: float) -> tf.Tensor:
    """Eq. 21. With w_n = 0 it is Eq. 22, the loss of DEM."""
    if not w_n:
        return -log_affirmative
    errors = tf.maximum([-log_affirmative, 1 - negative], 1e-12) ** (1 / p_agg)
    return (errors[0] + w_n * errors[1]) ** p_agg


class KnowledgeBase(keras.layers.Layer):
    """The paper's axioms and the user's. Each of the user's adds weight x (1 - truth) to Eq. 21."""

    def __init__(self, settings: LogicSettings, axioms: Axioms, seed: int) -> None:
        super().__init__(name="knowledge", dtype="float32")
        items = axioms.items() if isinstance(axioms, Mapping) else axioms
        pairs: list[Any] = [item if isinstance(item, Sequence) else (item, 1.0) for item in items]
        self.settings, self.seed = settings, seed
        self.axioms = [axiom for axiom, _ in pairs]
        self.axiom_weights = [float(weight) for _, weight in pairs]
        self.names = ["affirmative", "negative"] if settings.negative_weight else ["affirmative"]
        for axiom, weight in pairs:
            if not callable(axiom) or not 0 <= weight < math.inf:
                raise InputError(f"An axiom is a function with a weight of 0 or more: {axiom!r}.")
            if name_of(axiom) in ("loss", "negative", *self.names):
                raise InputError(f"The name {name_of(axiom)!r} is taken. Give each axiom its own.")
            self.names.append(name_of(axiom))

    @float32_layers()
    def build(self, input_shape: tuple[int | None, int], shape: Any = None) -> None:
        """`shape` is as for `Distance`. By default, it is the paper's `predicate`."""
        settings = self.settings
        if settings.predicate == "relation":
            self.similarity = stated = Relation(input_shape[-1], self.seed)
        else:
            stated = Distance(settings.alpha, lambda: (settings.predicate == "cosine", None))
            self.similarity = Distance(settings.alpha, shape) if shape else stated
        self.is_near, self.is_of_class = IsNear(stated), IsOfClass(self.similarity)

    def terms(self, world: World, share: float = 1.0) -> dict[str, tf.Tensor]:
        """The loss and each axiom's truth. The affirmative's is per query, as it underflows.

        `share` is this world's part of a batch. Only the affirmative axiom is a sum over its rows.
        """
        settings, p = self.settings, self.settings.p_forall
        log_truth = affirmative(world, p, settings.exclusive).tensor
        queries = tf.cast(tf.shape(world.queries.tensor)[0], tf.float32)
        terms = {"affirmative": tf.exp(log_truth * p / queries)}
        if settings.negative_weight:
            terms["negative"] = negative(world, p, settings.exclusive).tensor
        loss = episode_loss(
            log_truth / share, terms.get("negative"), settings.negative_weight, settings.p_agg
        )
        for axiom, weight in zip(self.axioms, self.axiom_weights, strict=True):
            formula = evaluate(axiom, world)
            if formula.free_vars:
                raise InputError(
                    f"The axiom {name_of(axiom)!r} leaves {formula.free_vars} unquantified."
                )
            terms[name_of(axiom)] = formula.tensor
            loss += weight * (1 - formula.tensor)
        return terms | {"loss": share * loss}

    def copied_axioms(self) -> list[tuple[Axiom, float]]:
        """The user's axioms for another model, which must not share their weights."""
        copies = [
            type(axiom).from_config(axiom.get_config()) if isinstance(axiom, keras.Layer) else axiom
            for axiom in self.axioms
        ]
        return list(zip(copies, self.axiom_weights, strict=True))

    def saved_axioms(self) -> list[list[Any]]:
        """Each axiom's registered name, never its code; its configuration; and its weight."""
        saved = []
        for axiom, weight in zip(self.axioms, self.axiom_weights, strict=True):
            is_layer = isinstance(axiom, keras.Layer)
            kind = type(axiom) if is_layer else axiom
            if kind not in keras.saving.get_custom_objects().values():
                raise InputError(
                    f"To save the axiom {name_of(axiom)!r}, decorate it with "
                    "@keras.saving.register_keras_serializable()."
                )
            config = axiom.get_config() if is_layer else None
            saved.append([keras.saving.get_registered_name(kind), config, weight])
        return saved


def name_of(axiom: Any) -> str:
    return axiom.name if isinstance(axiom, keras.Layer) else getattr(axiom, "__name__", "axiom")


def evaluate(axiom: Any, world: World) -> Formula:
    formula = axiom.call(world) if isinstance(axiom, keras.Layer) else axiom(world)
    world.reset()
    if not isinstance(formula, Formula):
        raise InputError(f"{name_of(axiom)!r} must return an ltn formula, not {type(formula)}.")
    return formula


def truth_of(formula: Axiom, world: Callable[[], World]) -> Any:
    """A number, or an array with an axis for each free variable."""
    check_axiom(formula, world, weights=None)
    truth = evaluate(formula, world()).tensor.numpy()
    if np.isnan(truth).any():
        raise InputError(
            "The formula's truth is NaN, as ltn's quantifiers give over an empty variable. "
            "Use proto_ltn.Forall or proto_ltn.Exists."
        )
    return truth if truth.ndim else float(truth)


def check_axiom(axiom: Axiom, world: Callable[[], World], weights: Sequence[Any] | None) -> None:
    """Traces an axiom, and refuses it if it meets a fault of `ltn` that would pass in silence.

    Args:
        weights: The model's weights, if the axiom is to be trained.
    """
    name = name_of(axiom)
    untracked = InputError(
        f"The axiom {name!r} has a trainable value that the model cannot track, such as an "
        "ltn.Constant. Write the axiom as a Keras layer, and create the value with add_weight."
    )
    try:
        function = tf.function(lambda: evaluate(axiom, world()).tensor, autograph=False)
        graph = function.get_concrete_function().graph
    except ValueError as error:
        if "singleton tf.Variables" in str(error):
            raise untracked from None
        raise
    if weights is not None:
        copies = (getattr(weight.value, "values", ()) for weight in weights)  # under a strategy
        tracked = set(map(id, itertools.chain((weight.value for weight in weights), *copies)))
        if any(id(variable) not in tracked for variable in graph.trainable_variables):
            raise untracked
    for operation in graph.get_operations():
        # ltn's guard gathers what it lets through: more than single truths is the fault.
        guards = operation.type == "GatherV2" and "RaggedMask" in operation.name
        if guards and operation.outputs[0].shape.rank != 1:
            raise InputError(
                f"In {name!r}, a guarded body has a free variable that its guard lacks, and there "
                "ltn's quantifier gives wrong values. Use proto_ltn.Forall or proto_ltn.Exists."
            )


def deserialize_axioms(saved: Iterable[Sequence[Any]]) -> list[tuple[Axiom, float]]:
    axioms = []
    for name, config, weight in saved:
        axiom = keras.saving.get_registered_object(name)
        if axiom is None:
            raise InputError(
                f"The model has the axiom {name!r}. Import its module before loading: "
                "in a command, with --import=MODULE."
            )
        axioms.append((axiom if config is None else axiom.from_config(config), weight))
    return axioms
