"""The paper's two axioms, and two more that show how to write one's own."""

import keras
import ltn
from ltn.core import Formula

from proto_ltn.operators import Exists, Forall, ForallByLogProduct, ForallByMean, Not, equal
from proto_ltn.world import World, ZeroShotWorld


def affirmative(world: World, p: float, exclusive: bool = False) -> Formula:
    """Eq. 18, as a log-truth: every query is of its own class.

    The paper's guard, label = class, leaves one prototype for each query. Pairing them up
    gives the same value without the table, unless exclusivity needs the other classes.
    """
    if exclusive:
        body = world.is_near([world.queries, world.prototypes], log=True, exclusive=True)
        guard = equal([world.labels, world.classes])
        return ForallByLogProduct([world.queries, world.prototypes], body, mask=guard, p=p)
    pairs = ltn.diag(world.queries, world.own_prototypes)
    body = world.is_near(pairs, log=True)
    return ForallByLogProduct(pairs, body, p=p)


def negative(world: World, p: float, exclusive: bool = False) -> Formula:
    """Eq. 19: no query is of any other class."""
    body = Not(world.is_near([world.queries, world.prototypes], exclusive=exclusive))
    guard = Not(equal([world.labels, world.classes]))
    return ForallByMean(world.queries, ForallByMean(world.prototypes, body, mask=guard, p=p), p=p)


@keras.saving.register_keras_serializable("gzsl")
def taxonomy(world: ZeroShotWorld) -> Formula:
    """A member of a class is a member of that class's ancestors."""
    return Forall(
        [world.queries, world.groups],
        world.is_of_class([world.queries, world.group_prototypes]),
        mask=world.is_a([world.labels, world.groups]),
    )


@keras.saving.register_keras_serializable("gzsl")
def transductive(world: ZeroShotWorld) -> Formula:
    """Every unlabelled row is of some class. A large p makes "some" mean the nearest."""
    is_of_class = world.is_of_class([world.unlabelled, world.all_prototypes])
    return Forall(world.unlabelled, Exists(world.all_prototypes, is_of_class, p=1000))
