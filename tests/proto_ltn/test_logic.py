import ltn
import numpy as np
import pytest
import tensorflow as tf
from ltn.core import Formula

from experiments.benchmarks.literal_ltn import literal_axiom
from proto_ltn import Exists, Forall, World
from proto_ltn.knowledge import KnowledgeBase
from proto_ltn.operators import ForallByLogProduct
from proto_ltn.predicates import Distance, IsOfClass, Relation
from proto_ltn.settings import LogicSettings

RANDOM = np.random.default_rng(0)
QUERIES, PROTOTYPES = (tf.constant(RANDOM.normal(size=(n, 4)), tf.float32) for n in (6, 3))
LABELS = tf.constant([0, 2, 2, 0, 0, 2])  # Class 1 is absent from the batch.
either_way = pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])


def with_gradients(function, *inputs, compiled=False):
    def run(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            value = function(*inputs)
        return [value, *tape.gradient(value, inputs, unconnected_gradients="zero")]

    run = tf.function(run, jit_compile=True, autograph=False) if compiled else run
    return [np.asarray(tf.convert_to_tensor(part)) for part in run(*inputs)]


def fast_loss(**settings):
    knowledge = KnowledgeBase(LogicSettings(**settings), (), seed=0)
    knowledge.build((None, 4))

    def loss(queries, prototypes):
        world = World(knowledge, ltn.Variable("query", queries), LABELS)
        world.prototypes = ltn.Variable("class", prototypes)
        world.classes = ltn.Variable("class", np.arange(3))
        return knowledge.terms(world)["loss"]

    return loss


def assert_same(ours, theirs, compiled):
    expected = with_gradients(theirs, QUERIES, PROTOTYPES)
    assert np.abs(expected[1]).max() > 0
    for a, b in zip(
        with_gradients(ours, QUERIES, PROTOTYPES, compiled=compiled), expected, strict=True
    ):
        np.testing.assert_allclose(a, b, rtol=2e-4, atol=1e-6)


@either_way
@pytest.mark.parametrize(("w_n", "p_agg", "p"), [(0, 1, 2), (5, 1, 2), (0.5, 2, 3)])
def test_the_knowledge_base_equals_the_literal_formulas(compiled, w_n, p_agg, p):
    def literal(queries, prototypes):
        aff, neg = (
            literal_axiom(queries, LABELS.numpy(), prototypes, np.arange(3), 0.1, p, negative)
            for negative in (False, True)
        )
        # Two nested quantifiers divide the log by p twice, and Eq. 22 does so once.
        return ((-tf.math.log(aff) * p) ** (1 / p_agg) + w_n * (1 - neg) ** (1 / p_agg)) ** p_agg

    assert_same(
        fast_loss(alpha=0.1, negative_weight=w_n, p_agg=p_agg, p_forall=p), literal, compiled
    )


@either_way
def test_without_the_negative_axiom_the_loss_is_that_of_dem(compiled):
    def dem(queries, prototypes):
        return 0.1 / 2 * tf.reduce_sum((queries - tf.gather(prototypes, LABELS)) ** 2)

    assert_same(fast_loss(alpha=0.1), dem, compiled)


@either_way
def test_an_exclusive_predicate_gives_the_loss_of_prototypical_networks(compiled):
    def prototypical(queries, prototypes):
        logits = -tf.reduce_sum((queries[:, None] - prototypes) ** 2, -1)
        return tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(LABELS, logits))

    assert_same(fast_loss(exclusive=True, p_forall=1), prototypical, compiled)


@pytest.mark.parametrize("predicate", ["euclidean", "cosine"])
def test_a_query_on_its_prototype_has_finite_gradients(predicate):
    loss = fast_loss(predicate=predicate, negative_weight=1, p_agg=2)
    assert all(
        np.isfinite(x).all()
        for x in with_gradients(loss, tf.gather(PROTOTYPES, LABELS), PROTOTYPES)
    )


def quantified(quantifier, guard=None, **p):
    def truth(values):
        mask = None if guard is None else Formula(tf.constant(guard), ["x"])
        return quantifier(ltn.Variable("x", values), Formula(values, ["x"]), mask=mask, **p).tensor

    return truth


@either_way
@pytest.mark.parametrize(("quantifier", "expected"), [(Forall, 1), (Exists, 0)])
@pytest.mark.parametrize(("values", "guard"), [([], None), ([0.3, 0.6], [0.0, 0.0])])
def test_an_empty_domain_is_vacuous(compiled, quantifier, expected, values, guard):
    truth, gradient = with_gradients(
        quantified(quantifier, guard), tf.constant(values), compiled=compiled
    )
    assert truth == expected
    assert not gradient.any()


def test_tiny_truths_keep_a_finite_loss_and_a_useful_gradient():
    log_truth, gradient = with_gradients(quantified(ForallByLogProduct, p=2), tf.fill([64], -200.0))
    assert log_truth == -6400
    assert (gradient == 0.5).all()


def test_truths_of_exactly_one_have_finite_gradients_at_a_high_p():
    truth, gradient = with_gradients(quantified(Forall, p=12), tf.ones(5))
    assert truth == 1
    assert np.isfinite(gradient).all()


def test_a_nan_is_not_hidden_by_a_quantifier():
    assert np.isnan(quantified(Forall)(tf.constant([0.5, np.nan])))


def test_a_guard_is_right_when_the_body_has_a_further_variable():
    body = Formula(tf.constant([[0.2, 0.4], [0.6, 0.8], [1.0, 0.0]]), ["x", "y"])
    guard = Formula(tf.constant([1.0, 1.0, 0.0]), ["x"])
    result = Exists(ltn.Variable("x", np.zeros(3)), body, mask=guard, p=1)
    assert result.free_vars == ["y"]
    np.testing.assert_allclose(result.tensor, [0.4, 0.6])


@either_way
@pytest.mark.parametrize(
    "grounding",
    [Distance(0.1, lambda: (False, None)), Distance(1.0, lambda: (0.7, 3.0)), Relation(4, seed=0)],
)
def test_the_table_is_what_ltn_gets_by_tiling(compiled, grounding):
    def table(predicate):
        def truths(a, b):
            return predicate([ltn.Variable("a", a[:3]), ltn.Variable("b", b[:4])]).tensor

        return with_gradients(truths, PROTOTYPES, QUERIES, compiled=compiled)[0]

    assert table(IsOfClass(grounding)).shape == (3, 4)
    np.testing.assert_allclose(
        table(IsOfClass(grounding)), np.exp(table(ltn.Predicate(grounding))), rtol=1e-4
    )
