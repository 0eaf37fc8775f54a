import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from graph_prior_vae.gaussians import Gaussian, kl_divergence, margin_loss, wasserstein
from graph_prior_vae.losses import ramp


def gaussian(mean, deviation):
    return Gaussian(
        tf.constant([mean], tf.float32), tf.constant([np.log(np.square(deviation))], tf.float32)
    )


def test_kl_by_hand():
    assert kl_divergence(gaussian([1, 0], [1, 2])).numpy() == pytest.approx(0.5 + 1.5 - np.log(2))


def test_wasserstein_is_the_distance_and_not_its_square():
    distance = wasserstein(gaussian([3, 0], [1, 5]), gaussian([0, 0], [1, 1]))
    assert distance.numpy() == pytest.approx(5)


def test_the_margin_by_hand():
    assert margin_loss(
        tf.constant([2.0, 2, 2]), tf.constant([1.0, 2.5, 4]), 1
    ).numpy().tolist() == [2, 0.5, 0]


normals = st.tuples(st.floats(-3, 3), st.floats(0.3, 3))


@given(normals, normals)
def test_the_closed_forms_equal_their_integrals(first, second):
    p, q = stats.norm(*first), stats.norm(*second)
    ours = [gaussian([mean], [deviation]) for mean, deviation in (first, second)]
    z = np.linspace(-8, 8, 2001)
    x, density = first[0] + first[1] * z, stats.norm.pdf(z)
    kl = integrate.simpson(density * (p.logpdf(x) - q.logpdf(x)), x=z)
    transport = integrate.simpson(density * (x - second[0] - second[1] * z) ** 2, x=z) ** 0.5
    assert float(kl_divergence(*ours)[0]) == pytest.approx(kl, rel=1e-3, abs=1e-4)
    assert float(wasserstein(*ours)[0]) == pytest.approx(transport, rel=1e-3, abs=1e-4)


def test_wasserstein_has_a_finite_gradient_between_equal_gaussians():
    p = gaussian([1], [1])
    with tf.GradientTape() as tape:
        tape.watch(p)
        distance = wasserstein(p, gaussian([1], [1]))
    assert np.isfinite(tape.gradient(distance, p)).all()


def test_the_authors_sampler_shares_one_draw_and_scales_it_by_the_variance():
    many = gaussian([0, 0], [2, 3]).take(np.zeros(20_000, int))
    authors, textbook = (many.sample([0, 0], kind).numpy() for kind in ("authors", "textbook"))
    np.testing.assert_allclose(authors[:, 0] / 4, authors[:, 1] / 9, rtol=1e-4)
    np.testing.assert_allclose(np.cov(textbook.T), np.diag([4, 9]), atol=0.3)


def test_the_ramps_of_section_4_1():
    epochs = tf.constant([0.0, 6, 7, 22, 99])
    np.testing.assert_allclose(ramp("wasserstein", 0.55, epochs), [0, 0, 0.55, 8.8, 8.8])
    np.testing.assert_allclose(ramp("kl", 0.003, epochs)[-1], 0.279)
