"""A fitted model as a SavedModel, with its preprocessing, calibration and class names inside."""

from pathlib import Path

import tensorflow as tf

from common.data.backbone import Backbones
from common.model import ZeroShotModel


def export_saved_model(model: ZeroShotModel, folder: Path) -> None:
    table = model.class_table()
    names = tf.constant(model.classes.names)

    def serve(features: tf.Tensor) -> dict[str, tf.Tensor]:
        scores, known = model.score(features, table)
        return {
            "scores": scores,
            "probabilities": tf.nn.softmax(scores),
            "prediction": tf.gather(names, tf.argmax(scores, axis=1)),
            "known": known,
            "class_names": names,
        }

    module = tf.Module()
    features = tf.TensorSpec((None, model.width), tf.float32, "features")
    module.serve = tf.function(serve, input_signature=[features], autograph=False)
    signatures = {"serving_default": module.serve.get_concrete_function()}
    if model.source.backbone and not model.source.text:
        backbones = Backbones(model.source, portable=True)
        _ = [each.network for each in backbones.each]  # built outside the traced function
        module.photo = tf.function(
            lambda pixels: serve(backbones.of_pixels(pixels)),
            input_signature=[tf.TensorSpec((None, None, 3), tf.uint8, "pixels")],
            autograph=False,
        )
        signatures["photo"] = module.photo.get_concrete_function()
    module.weights = [weight for function in signatures.values() for weight in function.variables]
    try:
        tf.saved_model.save(module, str(folder), signatures)
    except tf.errors.OpError as error:
        raise OSError(error.message) from None
