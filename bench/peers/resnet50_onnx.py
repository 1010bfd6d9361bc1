"""ONNX Runtime on the network and weights of bench/resnet50.lua. It answers suites/compile-cpu.lua."""

import json
import math
import sys
import time

import numpy
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

ROW_STEP, START_STEP = 61, 101


def make_noise(count):
    values, state = [], 1
    for _ in range(count):
        state = state * 48271 % 2147483647
        values.append(state / 2147483647 * 2 - 1)
    return numpy.array(values, numpy.float32)


NOISE = make_noise(2**18)


def stretches(start, sizes):
    """A tensor whose rows are overlapping stretches of the noise."""
    windows = numpy.lib.stride_tricks.sliding_window_view(NOISE[start:], math.prod(sizes[1:]))
    return numpy.ascontiguousarray(windows[::ROW_STEP][: sizes[0]]).reshape(sizes)


class Graph:
    def __init__(self):
        self.nodes, self.weights = [], []

    def add(self, operator, *inputs, **attributes):
        name = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def draw(self, sizes, scale=None, shift=0):
        name, scale = f"weight{len(self.weights)}", scale or math.sqrt(6 / math.prod(sizes[1:]))
        values = stretches(len(self.weights) * START_STEP, sizes) * scale + shift
        self.weights.append(numpy_helper.from_array(values, name))
        return name

    def normalized(self, x, planes, outputs, kernel, stride):
        weight = self.draw((outputs, planes, kernel, kernel))
        y = self.add("Conv", x, weight, strides=[stride] * 2, pads=[kernel // 2] * 4)
        draws = ((0.3, 0.7), (0.3, 0), (0.3, 0), (0.5, 1.25))
        return self.add("BatchNormalization", y, *(self.draw((outputs,), *draw) for draw in draws))

    def block(self, x, planes, width, stride):
        y = self.add("Relu", self.normalized(x, planes, width, 1, 1))
        y = self.add("Relu", self.normalized(y, width, width, 3, stride))
        y = self.normalized(y, width, 4 * width, 1, 1)
        shortcut = x if planes == 4 * width else self.normalized(x, planes, 4 * width, 1, stride)
        return self.add("Relu", self.add("Add", y, shortcut))


def build(sizes):
    graph, planes = Graph(), 64
    x = graph.add("Relu", graph.normalized("images", 3, 64, 7, 2))
    x = graph.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            x = graph.block(x, planes, 64 << stage, 2 if stage and not block else 1)
            planes = 256 << stage
    x = graph.add("Flatten", graph.add("GlobalAveragePool", x))
    x = graph.add("Gemm", x, graph.draw((1000, planes)), graph.draw((1000,), 0.3), transB=1)
    inputs = [helper.make_tensor_value_info("images", TensorProto.FLOAT, sizes)]
    outputs = [helper.make_tensor_value_info(x, TensorProto.FLOAT, (sizes[0], 1000))]
    whole = helper.make_graph(graph.nodes, "resnet50", inputs, outputs, graph.weights)
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    return model.SerializeToString()


class Peer:
    def start(self, settings):
        self.now = time.process_time if settings["clock"] == "used" else time.perf_counter
        self.side, self.options = settings["side"], onnxruntime.SessionOptions()
        self.options.intra_op_num_threads = settings["threads"]
        # Its workers would otherwise spin on into our turn.
        self.options.add_session_config_entry("session.force_spinning_stop", "1")
        return {"version": onnxruntime.__version__}

    def prepare(self, batch):
        """Answers with the last image's scores."""
        sizes = (batch, 3, self.side, self.side)
        self.inputs = {"images": stretches(0, sizes)}
        self.session = onnxruntime.InferenceSession(build(sizes), self.options, ["CPUExecutionProvider"])
        return {"scores": self.session.run(None, self.inputs)[0][-1].tolist()}

    def time(self, runner, repeats):
        start = self.now()
        for _ in range(repeats):
            self.session.run(None, self.inputs)
        return {"seconds": self.now() - start}


peer = Peer()
for line in sys.stdin:
    request = json.loads(line)
    print(json.dumps(getattr(peer, request.pop("request"))(**request)), flush=True)
