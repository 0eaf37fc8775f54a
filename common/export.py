"""A fitted model as a SavedModel, with its preprocessing, calibration and class names inside."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from common.data.source import Source
from common.encoders.backbone import Backbones
from common.encoders.export_pixels import framed_pixels, upright_pixels
from common.encoders.texts import TextEncoder
from common.encoders.unigram import Unigram
from common.encoders.windows import LONGEST
from common.encoders.wordpiece import WordPiece
from common.model import ZeroShotModel
from common.scoring.ranks import is_strange

Inputs = dict[str, tuple[tf.TensorSpec, Callable[[tf.Tensor], tf.Tensor]]]  # to features, by name
_log = logging.getLogger("gzsl")


def export_saved_model(model: ZeroShotModel, folder: Path) -> list[str]:
    """Returns the signatures' names. Each output has a row for each input, as servers require."""
    table, names, module = model.class_table(), tf.constant(model.classes.names), tf.Module()
    rows = tf.TensorSpec((None, model.width), tf.float32, "features")

    @tf.function(input_signature=[rows], autograph=False)
    def answer(features: tf.Tensor) -> dict[str, tf.Tensor]:
        scores, novelty = model.scorer.score(features, table)
        return {
            "scores": scores,
            "probabilities": tf.nn.softmax(scores),
            "prediction": tf.gather(names, tf.argmax(scores, axis=1)),
            "known": ~(is_strange(novelty) | tf.math.is_nan(novelty)),
            "novelty": novelty,
            "class_names": tf.tile(names[None], [tf.shape(scores)[0], 1]),
        }

    def signature(spec: tf.TensorSpec, features: Callable[[tf.Tensor], tf.Tensor]) -> Any:
        def serve(batch: tf.Tensor) -> dict[str, tf.Tensor]:
            nothing = tf.zeros((0, model.width))
            return answer(tf.cond(tf.size(batch) > 0, lambda: features(batch), lambda: nothing))

        return tf.function(serve, input_signature=[spec], autograph=False)

    inputs: Inputs = {}
    if model.source.backbone:
        inputs = _of_texts(model.source, module) if model.source.text else _of_photos(model.source)
    module.serve, signatures = answer, {"serving_default": answer.get_concrete_function()}
    for name, (spec, features) in inputs.items():
        setattr(module, name, signature(spec, features))
        signatures[name] = getattr(module, name).get_concrete_function()
    module.weights = [weight for function in signatures.values() for weight in function.variables]
    try:
        tf.saved_model.save(module, str(folder), signatures)
    except tf.errors.OpError as error:
        raise OSError(error.message) from None
    return list(signatures)


def _of_photos(source: Source) -> Inputs:
    backbones = Backbones(source, portable=True).each
    _ = [backbone.network for backbone in backbones]  # built outside the traced function
    shapes = [tf.TensorSpec((each.steps["size"],) * 2 + (3,)) for each in backbones]

    def prepared(pixels: tf.Tensor) -> list[tf.Tensor]:
        return [framed_pixels(pixels, backbone.steps) for backbone in backbones]

    @tf.function(input_signature=[tf.TensorSpec((None, *s.shape)) for s in shapes], autograph=False)
    def embedded(*views: tf.Tensor) -> tf.Tensor:
        return tf.concat([b.embed(view) for b, view in zip(backbones, views, strict=True)], axis=1)

    def of_files(contents: tf.Tensor) -> tf.Tensor:
        views = tf.map_fn(
            lambda c: prepared(upright_pixels(c)), contents, fn_output_signature=shapes
        )
        return embedded(*views)

    def of_pixels(pixels: tf.Tensor) -> tf.Tensor:
        return embedded(*(view[None] for view in prepared(pixels)))

    return {
        "photos": (tf.TensorSpec((None,), tf.string, "photos"), of_files),
        "photo": (tf.TensorSpec((None, None, 3), tf.uint8, "pixels"), of_pixels),
    }


def exportable_tokenizer(config: dict[str, Any]) -> WordPiece | Unigram | None:
    if Unigram.suits(config):
        return Unigram(config)
    return WordPiece(config) if WordPiece.suits(config) else None


def _of_texts(source: Source, module: tf.Module) -> Inputs:
    encoder = TextEncoder(source, portable=True)
    module.tokenizer, _ = exportable_tokenizer(encoder.tokenizer_config), encoder.network
    if module.tokenizer is None:
        _log.warning("The export takes no texts, as it cannot hold %s's tokenizer.", encoder.name)
        return {}
    (head, tail), steps = encoder.windows.frame, encoder.steps
    size = steps["length"] - len(head) - len(tail)

    def of_texts(texts: tf.Tensor) -> tf.Tensor:
        """As `TextEncoder` cuts texts into windows, and pools those."""
        texts = tf.strings.substr(texts, 0, LONGEST, unit="UTF8_CHAR")
        tokens = module.tokenizer(tf.strings.lower(texts, "utf-8") if steps["lower"] else texts)
        tokens = tokens if steps["whole"] else tokens[:, :size]
        starts = tf.ragged.range(0, tf.maximum(tokens.row_lengths(), 1), size)
        owners = starts.value_rowids()
        starts = starts.flat_values + tf.gather(tokens.row_starts(), owners)
        windows = tf.RaggedTensor.from_row_starts(tokens.flat_values, starts)
        first, last = (tf.tile([marks], [tf.size(starts), 1]) for marks in (head, tail))
        windows = tf.concat([first, windows, last], axis=1)
        features = encoder.embed(windows.to_tensor(), tf.ones_like(windows).to_tensor())
        weights = tf.cast(windows.row_lengths(), tf.float32)[:, None]
        return tf.math.l2_normalize(tf.math.segment_sum(weights * features, owners), axis=1)

    return {"texts": (tf.TensorSpec((None,), tf.string, "texts"), of_texts)}
