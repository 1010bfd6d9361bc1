"""Answers the requests of conv/contest.lua with PyTorch."""

import json
import math
import sys
import time

import torch

PERIOD, MODULUS = 65521, 2147483647


def make_noise():
    """The sequence of conv/noise.lua."""
    values, state = [], 20260
    for _ in range(PERIOD):
        state = state * 48271 % MODULUS
        values.append((state / MODULUS - 0.5) / 4)
    return torch.tensor(values, dtype=torch.float64)


def mapped_cudnn():
    with open("/proc/self/maps") as lines:
        return next((line[line.index("/") : -1] for line in lines if "/libcudnn.so" in line), None)


class Peer:
    def start(self, settings):
        self.on_gpu = settings["device"] == "gpu"
        self.now = time.process_time if settings["clock"] == "used" else time.perf_counter
        self.device = "cuda" if self.on_gpu else "cpu"
        self.noise, self.pools = make_noise(), {}
        torch.backends.cudnn.benchmark = settings["tuning"]
        torch.zeros(1, device=self.device)
        about = {"version": str(torch.__version__)}
        if self.on_gpu:
            about.update(cudnn=torch.backends.cudnn.version(), path=mapped_cudnn())
        else:
            about.update(threads=torch.get_num_threads())
        return about

    def wait(self):
        if self.on_gpu:
            torch.cuda.synchronize()

    def view(self, operand, dtype):
        end = operand["offset"] + operand["count"]
        if dtype not in self.pools or self.pools[dtype].numel() < end:
            self.pools[dtype] = self.noise.to(dtype).to(self.device).repeat(end // PERIOD + 1)
        return self.pools[dtype].as_strided(operand["sizes"], operand["strides"], operand["offset"])

    def prepare(self, problem):
        dtype = torch.float16 if problem["precision"] == "half" else torch.float32
        torch.backends.cudnn.allow_tf32 = problem["precision"] == "tf32"
        x, w, y, bias = (self.view(problem[name], dtype) for name in ("x", "w", "y", "bias"))
        stride, pad, groups = [problem["stride"]] * 2, [problem["pad"]] * 2, problem["groups"]
        wanted = [problem["result"] == "x", problem["result"] == "w", False]
        if problem["pass"] == "forward":
            self.function, self.arguments = torch.conv2d, (x, w, bias, stride, pad, [1, 1], groups)
        else:
            self.function = torch.ops.aten.convolution_backward.default
            self.arguments = (y, x, w, None, stride, pad, [1, 1], False, [0, 0], groups, wanted)
        seconds, result = self.run_first(x, w, y)
        if any(wanted):
            result = result[wanted.index(True)]
        values = [result[tuple(index)].item() for index in problem["samples"]]
        written = bool(torch.isfinite(result.abs().max()))
        found = {"values": values if written else [], "written": written}
        return {"seconds": seconds, "runners": {"pytorch": found}}

    def run_first(self, *operands):
        """Tuning asks for the largest workspace of any plan, which can take seconds to allocate.
        Refused, it halves its request: this room leaves it no less than cudnnx allows itself."""
        if self.on_gpu:
            size = sum(tensor.numel() * tensor.element_size() for tensor in operands)
            room = torch.cuda.memory_reserved() + size + 2 * max(4 * size, 256 << 20)
            total = torch.cuda.get_device_properties(0).total_memory
            torch.cuda.set_per_process_memory_fraction(min(room / total, 1.0))
            try:
                return self.run(1)
            except RuntimeError:
                pass
            finally:
                torch.cuda.set_per_process_memory_fraction(1.0)
        return self.run(1)

    def run(self, repeats):
        function, arguments = self.function, self.arguments
        self.wait()
        start = self.now()
        for _ in range(repeats - 1):
            function(*arguments)
        result = function(*arguments)
        self.wait()
        return self.now() - start, result

    def time(self, runner, repeats):
        if self.on_gpu or repeats > 1:
            self.run(math.ceil(repeats / 8))
        return {"seconds": self.run(repeats)[0]}

    def is_broken(self):
        try:
            self.wait()
        except Exception:
            return True
        return False


def serve(peer):
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = getattr(peer, request.pop("request"))(**request)
        except Exception as error:
            answer = {"failure": f"{type(error).__name__}: {error}", "fatal": peer.is_broken()}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    with torch.inference_mode():
        serve(Peer())
