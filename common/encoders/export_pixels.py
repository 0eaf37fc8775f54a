"""A JPEG or PNG file's bytes to pixels, in TensorFlow's own ops, which an export can hold."""

from typing import Any

import tensorflow as tf

from common.encoders.framing import normalised
from common.encoders.photo_metadata import orientation, segments, starting_with
from common.readers.pixels import WHOLE_WHITES


def upright_pixels(content: tf.Tensor) -> tf.Tensor:
    """`[height, width, 3]` bytes, as `common.readers.pixels.decode` gives them."""
    is_jpeg = tf.io.is_jpeg(content)
    is_known = is_jpeg | (tf.strings.substr(content, 0, 4) == b"\x89PNG")
    with tf.control_dependencies([tf.Assert(is_known, ["A photo must be a JPEG or PNG file."])]):
        content = tf.identity(content)
    parts = segments(content, is_jpeg)

    def of_jpeg() -> tf.Tensor:
        return tf.io.decode_jpeg(content, channels=3, dct_method="INTEGER_ACCURATE")

    pixels, turn = tf.cond(is_jpeg, of_jpeg, lambda: _of_png(content, parts)), orientation(parts)
    pixels = tf.cond(turn >= 5, lambda: tf.transpose(pixels, [1, 0, 2]), lambda: pixels)
    flips = [tf.reduce_any(turn == turns) for turns in ([3, 4, 7, 8], [2, 3, 6, 7])]
    return tf.ensure_shape(tf.reverse(pixels, tf.where(flips)[:, 0]), (None, None, 3))


def _of_png(content: tf.Tensor, parts: tf.Tensor) -> tf.Tensor:
    depth, kind = tf.unstack(tf.io.decode_raw(tf.strings.substr(content, 24, 2), tf.uint8), 2)

    def shallow() -> tf.Tensor:
        return tf.cast(tf.io.decode_png(content, channels=4), tf.float32)

    def deep() -> tf.Tensor:
        values = tf.cast(tf.io.decode_png(content, channels=4, dtype=tf.uint16), tf.float32)
        whites = tf.constant(WHOLE_WHITES)
        white = tf.reduce_min(whites[whites >= tf.reduce_max(values[..., :3])])
        return tf.round(255 * values / tf.stack([white, white, white, whites[-1]]))

    values = tf.cond(depth == 16, deep, shallow)
    # To a file with no transparency, TensorFlow adds an alpha that is only as deep as the file.
    has_alpha = (kind >= 4) | (starting_with(parts, b"tRNS") != "")
    opacity = tf.where(has_alpha, values[..., 3:] / 255, 1.0)
    return tf.cast(tf.round(opacity * values[..., :3] + (1 - opacity) * 255), tf.uint8)


def framed_pixels(pixels: tf.Tensor, steps: dict[str, Any]) -> tf.Tensor:
    """As `framing.framed`, for RGB bytes `[height, width, 3]`."""
    shape = tf.shape(pixels)[:2]
    sides = shape if steps["stretch"] else tf.fill([2], tf.reduce_min(shape))
    sides = tf.cast(tf.round(tf.cast(sides, tf.float32) * steps["crop"]), tf.int32)
    (top, left), (height, width) = tf.unstack((shape - sides) // 2), tf.unstack(sides)
    centre = pixels[top : top + height, left : left + width]
    resized = tf.image.resize(centre, [steps["size"]] * 2, steps["interpolation"], antialias=True)
    return normalised(tf.clip_by_value(tf.cast(resized, tf.float32), 0, 255), steps)
