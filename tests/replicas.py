"""A program that `test_devices` runs: each model on two logical CPUs, beside one device."""

import tensorflow as tf

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

import keras  # noqa: E402
import numpy as np  # noqa: E402

from common import devices  # noqa: E402
from proto_ltn import FewShotProtoLTN, ProtoLTN, episodes  # noqa: E402
from tests import support  # noqa: E402

DATA = support.toy()
X, Y = DATA.train.features, DATA.train.labels
STRATEGY = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def same(ours, theirs):
    for first, second in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(first, second, rtol=2e-3, atol=2e-4)


def closed_form(strategy):
    with devices.scope(strategy):
        model = ProtoLTN(DATA.classes, folds=0)
    model.fit(X, Y)
    return model.predict(X)


def network(strategy):
    """Plain descent shows a wrongly scaled gradient, which Adam would hide."""
    with devices.scope(strategy):
        model = ProtoLTN(DATA.classes, "paper", folds=0, hidden_units=8, l2=0.5, alpha=0.01)
        model.compile(keras.optimizers.SGD(0.01), metrics=["accuracy"])
        model.fit(X, Y, epochs=2, batch_size=24, validation_data=(X, Y), verbose=0)
    return model.trainable_weights


def vae(name, recipe):
    """One step is the sum of two half batches' gradients, each with draws of its own."""
    small = support.small_recipe(name, recipe)
    with STRATEGY.scope():
        shared = small.create(DATA, 0)
        shared.compile(keras.optimizers.SGD(0.01))
        shared.train_on_batch(X[::2], Y[::2])
    single = small.create(DATA, 0)
    single.adapt(X[::2], Y[::2])
    with tf.GradientTape() as tape:
        keys = [tf.random.experimental.stateless_fold_in([0, 0], n) for n in range(2)]
        halves = [(X[::2][n::2], np.asarray(Y[::2][n::2]), keys[n]) for n in range(2)]
        loss = sum(single.loss_terms(*half)["loss"] for half in halves)
    weights = single.trainable_weights
    gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
    same(shared.trainable_weights, [w - 0.01 * g for w, g in zip(weights, gradients, strict=True)])
    with STRATEGY.scope():
        shared = small.changed(folds=1).create(DATA, 0)
        shared.fit(X, Y, epochs=1, batch_size=19, verbose=0)  # The last batch has one row.
        assert np.isfinite(shared.predict(X)).all()


def few_shot(strategy):
    """Given each episode twice, two replicas must do what one device does with it once."""
    with devices.scope(strategy):
        layer = keras.layers.Dense(4, kernel_initializer=keras.initializers.GlorotUniform(0))
        model = FewShotProtoLTN(keras.Sequential([layer]))
        model.compile(keras.optimizers.SGD(0.01))
    stream = episodes(X, Y, ways=3, shots=2, queries=2)
    stream = stream.flat_map(
        lambda *e: tf.data.Dataset.from_tensors(e).repeat(2 if strategy else 1)
    )
    with devices.scope(strategy):
        model.fit(stream, steps_per_epoch=3, validation_data=stream, validation_steps=1, verbose=0)
    return model.trainable_weights


if __name__ == "__main__":
    for train in (closed_form, network, few_shot):
        same(train(STRATEGY), train(None))
    vae("cada_vae", "tuned")
    vae("graph_prior_vae", "paper")
