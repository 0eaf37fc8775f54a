"""The orientation that a JPEG or PNG file states, read as Pillow reads it, in TensorFlow's ops."""

import tensorflow as tf

_ORIENTATION, _LONG = 0x0112, 4  # an EXIF tag, and a type of value
_START_OF_SCAN, _FILL = 0xDA, 0xFF
_PNG_XMP = b"iTXtXML:com.adobe.xmp\0"
_XMP_ORIENTATION = r'(?s).*?tiff:Orientation(?:="|>)([0-9]).*'
# Metadata that is compressed, or written out in hexadecimal.
_UNREADABLE = (
    _PNG_XMP + b"\1",
    *(kind + b"Raw profile type exif" for kind in (b"tEXt", b"zTXt", b"iTXt")),
)


def segments(content: tf.Tensor, is_jpeg: tf.Tensor) -> tf.Tensor:
    """The contents of a JPEG's segments, or a PNG's chunks with their types, less the pixels."""

    def of_jpeg(at: tf.Tensor) -> list[tf.Tensor]:
        marker, size = _number(content, at + 1, 1), _number(content, at + 2, 2)
        is_filler = (marker == _FILL) | (_number(content, at, 1) != _FILL)
        after = tf.where(marker == _START_OF_SCAN, end, at + 2 + size)
        return [tf.where(is_filler, at + 1, after), _cut(content, at + 4, size - 2)]

    def of_png(at: tf.Tensor) -> list[tf.Tensor]:
        size, is_pixels = _number(content, at, 4), _cut(content, at + 4, 4) == b"IDAT"
        return [at + 12 + size, _cut(content, at + 4, tf.where(is_pixels, 0 * size, size + 4))]

    def step(at: tf.Tensor, found: tf.Tensor) -> list[tf.Tensor]:
        after, part = tf.cond(is_jpeg, lambda: of_jpeg(at), lambda: of_png(at))
        found = tf.concat([found, tf.reshape(part, [1])], 0)
        return [tf.reshape(after, []), tf.boolean_mask(found, found != "")]

    end = tf.cast(tf.strings.length(content), tf.int64)
    start = [tf.cast(tf.where(is_jpeg, 2, 8), tf.int64), tf.zeros([0], tf.string)]
    shapes = [tf.TensorShape([]), tf.TensorShape([None])]
    return tf.while_loop(lambda at, _: at < end, step, start, shape_invariants=shapes)[1]


def starting_with(parts: tf.Tensor, *starts: bytes) -> tf.Tensor:
    """The first part with one of these starts, or nothing."""
    found = [tf.boolean_mask(parts, tf.strings.substr(parts, 0, len(s)) == s) for s in starts]
    return tf.concat([*found, [""]], 0)[0]


def orientation(parts: tf.Tensor) -> tf.Tensor:
    """From 1 to 8, or 0 if the file states none. EXIF outranks XMP, and a thumbnail's is not it."""
    exif = starting_with(parts, b"Exif\0\0", b"eXIf")
    exif = _cut(exif, tf.where(_cut(exif, 0, 4) == b"eXIf", 4, 6), tf.strings.length(exif))
    xmp = starting_with(parts, b"http://ns.adobe.com/xap/1.0/\0", _PNG_XMP)
    xmp = tf.strings.unicode_transcode(xmp, "UTF-8", "UTF-8")
    digit = tf.strings.regex_replace(xmp + 'tiff:Orientation="0', _XMP_ORIENTATION, r"\1")
    turn = tf.concat([_of_exif(exif), [tf.strings.to_number(digit, tf.int64)]], 0)[0]
    is_readable = (exif != "") | (starting_with(parts, *_UNREADABLE) == "")
    message = "This PNG's orientation cannot be read. Save it again without its metadata."
    with tf.control_dependencies([tf.Assert(is_readable, [message])]):
        return tf.where(turn <= 8, turn, 0 * turn)


def _of_exif(exif: tf.Tensor) -> tf.Tensor:
    """The orientation in its first directory: one value, or none."""
    is_little = _cut(exif, 0, 2) == b"II"
    directory = _number(exif, 4, 4, is_little)
    entries = directory + 2 + 12 * tf.range(_number(exif, directory, 2, is_little))
    entries = tf.boolean_mask(entries, _number(exif, entries, 2, is_little) == _ORIENTATION)
    long, short = (_number(exif, entries + 8, size, is_little) for size in (4, 2))
    return tf.where(_number(exif, entries + 2, 2, is_little) == _LONG, long, short)


def _cut(content: tf.Tensor, at: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """What lies beyond the end is empty."""
    at = tf.minimum(tf.cast(at, tf.int64), tf.cast(tf.strings.length(content), tf.int64))
    size = tf.broadcast_to(tf.maximum(tf.cast(size, tf.int64), 0), tf.shape(at))
    return tf.strings.substr(content, at, size)


def _number(
    content: tf.Tensor, at: tf.Tensor, size: int, is_little: tf.Tensor = False
) -> tf.Tensor:
    """The whole number of `size` bytes at each position."""
    raw = tf.io.decode_raw(_cut(content, at, size), tf.uint8, fixed_length=size)
    places = tf.constant([256**n for n in range(size)], tf.int64)
    return tf.reduce_sum(tf.cast(raw, tf.int64) * tf.where(is_little, places, places[::-1]), -1)
