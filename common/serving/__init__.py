"""The ONNX export and its server. Only `export` and `conversion` need TensorFlow."""
