"""A TensorFlow function as an ONNX file, with the operations that `tf2onnx` lacks or gets wrong."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf2onnx

from common.serving.fusions import FUSIONS, RUNTIME

_OPSET = 17


def convert(function: Callable[..., Any], specs: Sequence[tf.TensorSpec], path: Path) -> None:
    logging.getLogger("tf2onnx").setLevel("CRITICAL")
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    # tf2onnx's own `from_function` takes captured tensors for inputs, and loses nested branches.
    frozen = tf2onnx.tf_loader.convert_variables_to_constants_v2(traced, aggressive_inlining=True)
    handlers: Any = {"Erfc": (_erfc, []), "Log1p": (_log1p, [])}
    model, _ = tf2onnx.convert.from_graph_def(
        frozen.graph.as_graph_def(add_shapes=True),
        input_names=[tensor.name for tensor in frozen.inputs],
        output_names=[tensor.name for tensor in frozen.outputs],
        opset=_OPSET,
        custom_op_handlers=handlers,
        custom_rewriter=FUSIONS,
        extra_opset=[tf2onnx.utils.make_opsetid(RUNTIME, 1)],
    )
    path.write_bytes(model.SerializeToString())


def _operations(graph: Any, node: Any) -> tuple[Callable[..., str], str]:
    """A function that adds an operation and gives its output, and the constant 1."""
    dtype = tf2onnx.utils.map_onnx_to_numpy_type(graph.get_dtype(node.input[0]))
    one = graph.make_const(tf2onnx.utils.make_name("one"), np.ones((), dtype)).output[0]
    return lambda kind, *inputs: graph.make_node(kind, list(inputs)).output[0], one


def _erfc(graph: Any, node: Any, *_: Any, **__: Any) -> None:
    add, one = _operations(graph, node)
    node.type = "Sub"
    graph.replace_inputs(node, [one, add("Erf", node.input[0])])


def _log1p(graph: Any, node: Any, *_: Any, **__: Any) -> None:
    """log(1 + x) loses a small x. With u = 1 + x as it was rounded, x log(u) / (u - 1) does not."""
    (add, one), x = _operations(graph, node), node.input[0]
    u = add("Add", x, one)
    factor = add("Where", add("Equal", u, one), one, add("Div", add("Log", u), add("Sub", u, one)))
    node.type = "Mul"
    graph.replace_inputs(node, [x, factor])
