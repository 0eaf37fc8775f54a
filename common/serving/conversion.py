"""A TensorFlow function as an ONNX file, with the operations that `tf2onnx` lacks or gets wrong."""

import gc
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf2onnx
from tf2onnx.optimizer import ConstFoldOptimizer, EinsumOptimizer

from common.serving.fusions import FUSIONS, RUNTIME

_OPSET = 17


def convert(function: Callable[..., Any], specs: Sequence[tf.TensorSpec], path: Path) -> None:
    logging.getLogger("tf2onnx").setLevel("CRITICAL")
    # tf2onnx's one-call forms take captured tensors for inputs, lose nested branches, and copy
    # all the weights for each of dozens of optimising passes.
    with tf.device("CPU:0"):
        graph = _translated(function, specs)
    for optimizer in (EinsumOptimizer(), ConstFoldOptimizer()):  # ONNX Runtime does the rest.
        graph = optimizer.optimize(graph, 0)
    model = graph.make_model(path.stem)
    path.write_bytes(model.SerializeToString())
    del graph, model
    gc.collect()  # Its graphs hold the weights several times over, in cycles.


def _translated(function: Callable[..., Any], specs: Sequence[tf.TensorSpec]) -> Any:
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    frozen = tf2onnx.tf_loader.convert_variables_to_constants_v2(traced, aggressive_inlining=True)
    inputs, outputs = ([tensor.name for tensor in ends] for ends in (frozen.inputs, frozen.outputs))
    with tf.Graph().as_default() as graph:
        definition = frozen.graph.as_graph_def(add_shapes=True)
        tf.import_graph_def(tf2onnx.tf_loader.tf_optimize(inputs, outputs, definition), name="")
        return tf2onnx.tfonnx.process_tf_graph(
            graph,
            input_names=inputs,
            output_names=outputs,
            opset=_OPSET,
            extra_opset=[tf2onnx.utils.make_opsetid(RUNTIME, 1)],
            custom_op_handlers={"Erfc": (_erfc, []), "Log1p": (_log1p, [])},
            custom_rewriter=FUSIONS,
            continue_on_error=True,  # What it cannot convert then fails to load, with its name.
        )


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
