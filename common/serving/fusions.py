"""Puts one fast ONNX operation in place of several slow ones. Each is a rewriter of `tf2onnx`."""

from typing import Any

import numpy as np
from tf2onnx.graph_matcher import GraphMatcher
from tf2onnx.graph_matcher import OpTypePattern as Op

RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operations


def _op(kind: str, *inputs: Any, name: str | None = None) -> Op:
    return Op(kind, name, list(inputs) or None)


def _replace(graph: Any, old: Any, kind: str, inputs: list[str], **options: Any) -> None:
    shapes, dtypes = old.output_shapes, old.output_dtypes
    new = graph.make_node(kind, inputs, shapes=shapes, dtypes=dtypes, **options)
    graph.replace_all_inputs(old.output[0], new.output[0])


def layer_norms(graph: Any, nodes: list[Any]) -> list[Any]:
    """Keras writes (x - mean) * (rsqrt(variance + epsilon) * gamma) + beta."""
    root = _op("Rsqrt", _op("Add|AddV2", "*", _op("Const", name="epsilon")))
    mean = _op("Mean", "*", _op("Const", name="axes"), name="mean")
    factor = _op("Mul", root, _op("Const", name="gamma"))
    scaled = _op("Mul", _op("Sub", "*", mean, name="centred"), factor)
    pattern = _op("Add|AddV2", scaled, _op("Const", name="beta"), name="end")
    for found in list(GraphMatcher(pattern).match_ops(nodes)):
        names = ("gamma", "beta", "epsilon", "axes")
        gamma, beta, epsilon, axes = (found.get_op(n).get_tensor_value(False) for n in names)
        x, end = found.get_op("centred").input[0], found.get_op("end")
        is_last = np.ravel(axes).tolist() in ([-1], [(graph.get_rank(x) or 0) - 1])
        if is_last and found.get_op("mean").input[0] == x and gamma.size == gamma.shape[-1]:
            weights = [
                graph.make_const(f"{end.name}_{number}", values.ravel()).output[0]
                for number, values in enumerate((gamma, beta))
            ]
            attributes = {"epsilon": float(epsilon)}
            _replace(graph, end, "LayerNormalization", [x, *weights], attr=attributes)
    return graph.get_nodes()


def gelus(graph: Any, nodes: list[Any]) -> list[Any]:
    """`tf.nn.gelu` writes x / 2 * erfc(-x / sqrt(2)), under its own name."""
    pattern = _op("Mul", "*", _op("Erfc", _op("Mul", _op("Neg", name="start"), "*")), name="end")
    for found in list(GraphMatcher(pattern).match_ops(nodes)):
        if "Gelu" in (end := found.get_op("end")).name:
            _replace(graph, end, "Gelu", list(found.get_op("start").input), domain=RUNTIME)
    return graph.get_nodes()


def attention_products(graph: Any, nodes: list[Any]) -> list[Any]:
    """As matrix products that leave the last axis in place, since moving that one is slow."""

    def by_head(tensor: str) -> str:
        return graph.make_node("Transpose", [tensor], {"perm": [0, 2, 1, 3]}).output[0]

    def logits(old: Any, queries: str, keys: str) -> None:
        _replace(graph, old, "FusedMatMul", [queries, keys], attr={"transB": 1}, domain=RUNTIME)

    for node in nodes:
        equation = node.get_attr_value("equation") if node.type == "Einsum" else None
        if equation == b"BTNH,BSNH->BNTS":
            logits(node, *map(by_head, node.input))
        elif equation == b"BNTS,BSNH->BTNH":
            mixed = graph.make_node("MatMul", [node.input[0], by_head(node.input[1])])
            _replace(graph, node, "Identity", [by_head(mixed.output[0])])
    # Where Keras does without einsum, it multiplies keys by queries, and transposes the result.
    queries = _op("Transpose", "*", _op("Const", name="inner"), name="queries")
    product = _op("BatchMatMulV2", "*", queries, name="product")
    pattern = _op("Transpose", product, _op("Const", name="outer"), name="end")
    for found in list(GraphMatcher(pattern).match_ops(nodes)):
        orders = [found.get_op(name).get_tensor_value() for name in ("inner", "outer")]
        node = found.get_op("product")
        is_plain = not any(node.get_attr_value(name) for name in ("adj_x", "adj_y"))
        if is_plain and orders == [[0, 2, 3, 1], [0, 1, 3, 2]]:
            logits(found.get_op("end"), by_head(found.get_op("queries").input[0]), node.input[0])
    return graph.get_nodes()


FUSIONS = [layer_norms, gelus, attention_products]
