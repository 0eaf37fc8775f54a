"""A fitted model as a folder that answers with ONNX Runtime, without gzsl or TensorFlow."""

import json
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from common.data.source import Source
from common.encoders.backbone import Backbones
from common.encoders.texts import TextEncoder
from common.errors import InputError
from common.evaluation.ranking import measured_precisions
from common.model import ZeroShotModel
from common.scoring.decisions import answers_among
from common.serving import predictor
from common.serving.conversion import convert
from common.versions import FORMAT_VERSION

_PACKAGE = Path(__file__).parents[1]
# For every model, and then for what it takes: this package's files, and the others' packages.
_CARRIED = {
    "any": "errors.py limits.py names.py numerals.py settings.py versions.py data/arrays.py "
    "data/vocabulary.py scoring/ranks.py serving/app.py serving/predictor.py serving/rows.py "
    "serving/page.html",
    "photos": "encoders/framing.py readers/pixels.py",
    "texts": "encoders/windows.py",
    "rows": "",
}
_REQUIRED = {
    "any": "babel fastapi fastapi-offline numpy onnxruntime psutil python-multipart uvicorn",
    "photos": "pillow pillow-heif tifffile",
    "texts": "tokenizers",
    "rows": "",
}


def export_onnx(model: ZeroShotModel, folder: Path) -> str:
    """Returns what the server takes: `photos`, `texts` or `rows`."""
    folder.mkdir(exist_ok=True)
    source, table = model.source, model.class_table()
    takes = "rows" if not source.backbone else "texts" if source.text else "photos"
    features = tf.TensorSpec((None, model.width), name="features")
    convert(lambda rows: model.scorer.score(rows, table), [features], folder / predictor.SCORER)
    probe = np.random.default_rng(0).random((3, model.width), np.float32)
    _check(folder / predictor.SCORER, probe, model.predict(probe))
    answers = answers_among(model.classes, np.arange(len(model.classes)))
    facts = {
        "format_version": FORMAT_VERSION,
        "takes": takes,
        "width": model.width,
        "columns": source.feature_names and list(source.feature_names),
        "text_columns": source.columns.text,
        "answers": answers.names.tolist(),
        "groups": [
            members.tolist()
            for members in np.split(answers.groups.indices, answers.groups.indptr[1:])[:-1]
        ],
        "precisions": measured_precisions(model),
        "networks": _networks(source, folder) if source.backbone else [],
    }
    (folder / predictor.FACTS).write_text(json.dumps(facts), encoding="utf-8")
    _write_program(folder, takes)
    return takes


def _check(path: Path, probe: np.ndarray, expected: np.ndarray) -> None:
    """A model or a backbone of the user's own may use what the converter does not know."""
    try:
        found = predictor.Network(path)(probe)
        np.testing.assert_allclose(found, expected, atol=1e-2 * np.abs(expected).max())
    except Exception as error:  # ONNX Runtime's errors have no common class.
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"ONNX cannot repeat this model ({cause}). Use a SavedModel.") from None


def _networks(source: Source, folder: Path) -> list[dict[str, Any]]:
    """Writes each pretrained network, and returns its steps."""
    encoders: list[Any]
    random = np.random.default_rng(0)
    if source.text:
        encoders = [TextEncoder(source, portable=True)]
        shutil.copyfile(
            encoders[0].files.folder / predictor.TOKENIZER, folder / predictor.TOKENIZER
        )
        specs = [tf.TensorSpec((None, None), tf.int32, "tokens")]
    else:
        encoders = Backbones(source, portable=True).each
        specs = [tf.TensorSpec((None, *[e.steps["size"]] * 2, 3), name="photos") for e in encoders]
    for number, (encoder, spec) in enumerate(zip(encoders, specs, strict=True)):
        _ = encoder.network  # built outside the traced function
        convert(encoder.embed, [spec], path := folder / predictor.NETWORK.format(number))
        length = encoder.steps["length"] if encoder.steps.get("padding") is not None else 9
        shape = (2, *(size or length for size in spec.shape[1:]))
        probe = random.integers(5, size=shape).astype(spec.dtype.as_numpy_dtype)
        _check(path, probe, encoder.embed(tf.constant(probe)).numpy())
    return [encoder.steps for encoder in encoders]


def _write_program(folder: Path, takes: str) -> None:
    for name in f"{_CARRIED['any']} {_CARRIED[takes]}".split():
        copy = folder / _PACKAGE.name / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        (copy.parent / "__init__.py").touch()
        shutil.copyfile(_PACKAGE / name, copy)
    for name in ("serve.py", "Dockerfile"):
        shutil.copyfile(Path(__file__).with_name(f"{name}.txt"), folder / name)
    required = sorted(f"{_REQUIRED['any']} {_REQUIRED[takes]}".split())
    lines = (f"{name}~={'.'.join(version(name).split('.')[:2])}\n" for name in required)
    (folder / "requirements.txt").write_text("".join(lines), encoding="utf-8")
