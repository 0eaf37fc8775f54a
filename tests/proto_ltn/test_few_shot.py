import keras
import ltn
import numpy as np
import pandas as pd
import pytest

from common import InputError
from proto_ltn import FewShotProtoLTN, episodes
from proto_ltn.episodes import EpisodeSampler
from proto_ltn.few_shot import get_prototypes

LABELS = np.arange(20).repeat(8)
_RANDOM = np.random.default_rng(0)
# The first three columns tell classes apart, and the other five are loud noise.
EXAMPLES = np.c_[_RANDOM.normal(size=(20, 3))[LABELS], _RANDOM.normal(0, 2, (160, 5))].astype("f4")


def test_prototypes_are_the_class_means_of_the_support():
    support, labels = ltn.Variable("s", [[0, 2], [9, 9], [4, 0]]), ltn.Variable("s", [0, 1, 0])
    assert get_prototypes(support, labels, 2)[0].tensor.numpy().tolist() == [[2, 1], [9, 9]]


def test_an_episode_has_one_class_to_a_way_and_no_row_twice():
    rows = np.c_[np.arange(160), LABELS]
    (support, queries), answers = next(episodes(rows, LABELS, 4, 2, 3).as_numpy_iterator())
    assert (support.shape, queries.shape) == ((4, 2, 2), (12, 2))
    assert len({*support[..., 0].ravel(), *queries[:, 0]}) == 20
    np.testing.assert_array_equal(queries[:, 1], support[answers, 1, 1])


def test_too_many_shots_name_the_class_and_its_count():
    with pytest.raises(InputError, match="'wren' has 2 examples"):
        EpisodeSampler(["wren"] * 2 + ["gull"] * 9, ways=2, shots=5)


def test_the_affirmative_axiom_alone_is_refused():
    with pytest.raises(InputError, match="one point"):
        FewShotProtoLTN(keras.layers.Identity(), exclusive=False)


@pytest.mark.parametrize("settings", [{}, {"exclusive": False, "negative_weight": 300}])
def test_training_helps_on_new_classes_and_the_model_saves(tmp_path, settings):
    linear = keras.layers.Dense(8, kernel_initializer="identity")
    model = FewShotProtoLTN(
        keras.Sequential([keras.Input((8,)), linear]), learning_rate=0.02, **settings
    )
    new, names = EXAMPLES[120:], np.array(list("abcde")).repeat(8)

    def accuracy(model):
        return (model.classify(new[::8], names[::8], new) == names).mean()

    assert accuracy(model) < 0.6
    history = model.fit(
        episodes(EXAMPLES[:120], LABELS[:120], 10, 1, 5),
        epochs=3,
        validation_data=episodes(new, names, 5, 1),
        verbose=0,
    )
    assert min(accuracy(model), history.history["val_accuracy"][-1]) > 0.85
    model.save(tmp_path / "model.keras")
    assert accuracy(keras.saving.load_model(tmp_path / "model.keras")) == accuracy(model)


def test_data_frames_series_and_single_vectors():
    frame, labels = pd.DataFrame(EXAMPLES).add_prefix("x"), pd.Series(LABELS).astype(str)
    (support, _), _ = next(episodes(frame, labels[::-1], 4, 2, 3).as_numpy_iterator())
    assert (support[:, 0, 0] == support[:, 1, 0]).all()
    model = FewShotProtoLTN(keras.layers.Identity())
    assert model.classify(frame, labels[::-1], frame.iloc[0, ::-1]) == model.classify(
        EXAMPLES, labels.to_numpy(), EXAMPLES[0]
    )
    with pytest.raises(InputError, match=r"one shape\. Received \(160, 8\) and \(3,\)"):
        model.classify(EXAMPLES, LABELS, EXAMPLES[0, :3])
    with pytest.raises(InputError, match="'19' has 1 examples"):
        episodes(frame[:153], labels[:153], 4, 2)
