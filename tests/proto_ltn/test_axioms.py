import keras
import ltn
import numpy as np
import pytest
import tensorflow as tf
from ltn.core import Formula

from common import InputError
from common.errors import DivergedError
from proto_ltn import Forall, ProtoLTN, equal, taxonomy, transductive
from tests.support import toy

DATA = toy()
ROWS = (DATA.train.features, DATA.train.labels)
PLAIN_FORALL = ltn.Wrapper_Quantifier(ltn.fuzzy_ops.Aggreg_pMeanError(), "forall")
ONE_VIEW = {"scaling": "columns", "stray_share": 0, "directions": False, "tail": 0}
OUTSIDE = ltn.Constant(np.zeros(10), trainable=True)


def trained(axioms, epochs=1, **arguments):
    model = ProtoLTN(
        DATA.classes, axioms=axioms, folds=0, learning_rate=1e-2, batch_size=16, **ONE_VIEW
    )
    model.fit(*ROWS, epochs=epochs, verbose=0, **arguments)
    return model


@keras.saving.register_keras_serializable("tests")
class NearAPoint(keras.layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.point = self.add_weight((10,), "ones")

    def call(self, world):
        point = ltn.core.Term(tf.convert_to_tensor(self.point), free_vars=[])
        return Forall(world.prototypes, world.is_of_class([world.prototypes, point]))


def test_axioms_train_are_logged_by_name_and_survive_saving(tmp_path):
    axioms = {taxonomy: 200, transductive: 20, NearAPoint(name="near"): 1}
    model = trained(axioms, epochs=4, unlabelled=DATA.test.features)
    for name in ("taxonomy", "transductive", "near"):
        assert model.history.history[name][-1] > model.history.history[name][0]
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.knowledge.axiom_weights == [200, 20, 1]
    assert loaded.truth(loaded.knowledge.axioms[2]) == model.truth(model.knowledge.axioms[2])
    assert loaded.evaluate(*ROWS, return_dict=True)["transductive"] is True


def test_the_taxonomy_axiom_by_hand():
    model = trained((), epochs=0)
    points, prototypes = model.embed_examples(ROWS[0]).numpy(), model.class_table()[0].numpy()
    means = [prototypes[group::3].mean(0) for group in range(3)]
    ancestors = np.stack([np.array(means)[ROWS[1] % 3], np.tile(prototypes.mean(0), (96, 1))])
    errors = 1 - np.exp(-((points - ancestors) ** 2).sum(-1))
    assert model.truth(taxonomy, *ROWS) == pytest.approx(1 - np.sqrt((errors**2).mean()), rel=1e-4)
    assert not model.transductive


def test_an_open_formula_gives_a_truth_for_each_individual():
    model = trained((), epochs=0)
    truths = model.truth(lambda w: w.is_of_class([w.queries, w.prototype("Class_0")]), ROWS[0])
    assert truths.shape == (96,)
    assert ROWS[1][truths.argmax()] == 0


def guard_lacks_a_variable(w):
    body = w.is_of_class([w.queries, w.prototypes])
    guard = equal([w.labels, ltn.Constant(0, trainable=False)])
    return PLAIN_FORALL(w.prototypes, PLAIN_FORALL(w.queries, body, mask=guard))


def constant_made_outside(w):
    return Forall(w.queries, w.is_of_class([w.queries, OUTSIDE]))


def constant_made_inside(w):
    return Forall(w.queries, w.is_of_class([w.queries, ltn.Constant(np.zeros(10), trainable=True)]))


def diag_too_late(w):
    body = w.is_of_class([w.queries, w.own_prototypes])
    return Forall(ltn.diag(w.queries, w.own_prototypes), body)


def empty_variable(w):
    return PLAIN_FORALL(ltn.Variable("none", tf.zeros((0, 1))), Formula(tf.zeros(0), ["none"]))


@pytest.mark.parametrize(
    ("axiom", "message"),
    [
        (guard_lacks_a_variable, "guard lacks"),
        (constant_made_outside, "cannot track"),
        (constant_made_inside, "cannot track"),
        (diag_too_late, "in place"),
        (empty_variable, "'empty_variable' was not finite"),
        (transductive, "unlabelled=features"),
        (lambda w: w.is_of_class([w.queries, w.prototypes]), "unquantified"),
        (lambda w: 1.0, "must return an ltn formula"),
    ],
)
def test_a_faulty_axiom_gets_a_clear_error(axiom, message):
    with pytest.raises((InputError, DivergedError), match=message):
        trained([axiom])


def test_a_sound_guard_on_ltns_own_quantifier_is_accepted():
    def with_quantifier(quantifier):
        def formula(w):
            body = w.is_of_class([w.queries, w.prototypes])
            return quantifier([w.queries, w.prototypes], body, mask=equal([w.labels, w.classes]))

        return formula

    model = trained((), epochs=0)
    expected = model.truth(with_quantifier(Forall), *ROWS)
    assert model.truth(with_quantifier(PLAIN_FORALL), *ROWS) == pytest.approx(expected, abs=1e-3)


def test_an_unregistered_axiom_is_not_saved_as_code(tmp_path):
    with pytest.raises(InputError, match="register_keras_serializable"):
        trained([lambda w: taxonomy(w)], epochs=0).save(tmp_path / "model.keras")


def test_a_learned_predicate_needs_something_to_tell_apart():
    with pytest.raises(InputError, match="negative_weight"):
        ProtoLTN(DATA.classes, predicate="relation")
    model = ProtoLTN(
        DATA.classes, predicate="relation", exclusive=True, folds=0, learning_rate=1e-2
    )
    model.fit(*ROWS, epochs=8, batch_size=16, verbose=0)
    assert model.evaluate(*ROWS, return_dict=True)["seen"] > 0.5


def test_an_axiom_in_training_sees_the_formula_that_predict_does():
    def own(w):
        return Forall(w.queries, w.is_of_class([w.queries, w.prototype("class 15")]), p=1)

    model = ProtoLTN(DATA.classes, axioms=[own], attribute_weight=1, folds=0)
    model.adapt(*ROWS)
    model.calibrator.store(offset=model.chosen.offset)
    logs = model(ROWS[0]) * model.calibrator.temperature - max(model.class_table().bias)
    truth = model.loss_terms(tf.constant(ROWS[0]), tf.constant(ROWS[1]), None)["own"]
    assert float(truth) == pytest.approx(np.exp(logs[:, 15]).mean(), rel=1e-4)
