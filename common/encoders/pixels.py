"""A JPEG or PNG file's bytes to pixels, in TensorFlow's own ops, which an export can hold."""

import tensorflow as tf

# The start of EXIF's orientation entry, up to its value, in each byte order.
_ENTRIES = (b"\x01\x12\0\x03\0\0\0\x01\0", b"\x12\x01\x03\0\x01\0\0\0")
_EXIF_BYTES = 2**16


def upright_pixels(content: tf.Tensor) -> tf.Tensor:
    """`[height, width, 3]` bytes, as `common.readers.photos.decode` gives them."""

    def of_jpeg() -> tf.Tensor:
        return tf.io.decode_jpeg(content, channels=3, dct_method="INTEGER_ACCURATE")

    def of_png() -> tf.Tensor:
        values = tf.cast(tf.io.decode_png(content, channels=4), tf.float32)
        opacity = values[..., 3:] / 255
        return tf.cast(tf.round(opacity * values[..., :3] + (1 - opacity) * 255), tf.uint8)

    pixels, turn = tf.cond(tf.io.is_jpeg(content), of_jpeg, of_png), _orientation(content)
    pixels = tf.cond(turn >= 5, lambda: tf.transpose(pixels, [1, 0, 2]), lambda: pixels)
    flips = [tf.reduce_any(turn == turns) for turns in ([3, 4, 7, 8], [2, 3, 6, 7])]
    return tf.ensure_shape(tf.reverse(pixels, tf.where(flips)[:, 0]), (None, None, 3))


def _orientation(content: tf.Tensor) -> tf.Tensor:
    """From 1 to 8, or 0 if the file states none."""
    start, values = tf.strings.substr(content, 0, _EXIF_BYTES), []
    for entry in _ENTRIES:
        after = tf.strings.split(tf.strings.join([start, entry]), entry, maxsplit=1)[1]
        values.append(tf.cast(tf.io.decode_raw(after, tf.uint8, fixed_length=1)[0], tf.int32))
    turn = tf.reduce_max(values)
    return tf.where(turn <= 8, turn, 0)
