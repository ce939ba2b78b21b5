"""Runs batches through a stack of dense layers in ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

WIDTH, LAYERS = 768, 4


def dense_stack(rng: np.random.Generator) -> bytes:
    nodes, weights = [], []
    for layer in range(LAYERS):
        weights.append(numpy_helper.from_array(rng.standard_normal((WIDTH, WIDTH), "f") / 28, f"w{layer}"))
        nodes.append(helper.make_node("MatMul", [f"x{layer}", f"w{layer}"], [f"y{layer}"]))
        nodes.append(helper.make_node("Tanh", [f"y{layer}"], [f"x{layer + 1}"]))
    ends = [[helper.make_tensor_value_info(f"x{at}", TensorProto.FLOAT, [None, WIDTH])] for at in (0, LAYERS)]
    graph = helper.make_graph(nodes, "dense", *ends, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return model.SerializeToString()


def main() -> object:
    rng = np.random.default_rng(0)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(dense_stack(rng), options)
    batch = rng.standard_normal((256, WIDTH), "f")
    outputs = [session.run(None, {"x0": batch})[0].mean() for _ in range(120)]
    return float(np.mean(outputs))


if __name__ == "__main__":
    print(main())
