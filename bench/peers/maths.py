"""PyTorch's side of bench/suites/maths.lua. It answers each line of JSON with another."""

import json
import sys
import time

import torch


class Peer:
    def start(self, settings):
        self.device = settings["device"]
        if self.device == "cuda" and not torch.cuda.is_available():
            return {"failure": "it sees no GPU"}
        self.wait = torch.cuda.synchronize if self.device == "cuda" else lambda: None
        torch.backends.cuda.matmul.allow_tf32 = False
        return {"version": torch.__version__}

    def pattern(self, side, step):
        index = torch.arange(1, side * side + 1, device=self.device)
        return ((index * step % 1009).float() / 1009 + 0.5).view(side, side)

    def case(self, call, side):
        x, y = self.pattern(side, 7), self.pattern(side, 31)
        names = {"torch": torch, "x": x, "y": y, "v": x[0], "r": x.clone()}
        k = torch.arange(side - 1, -1, -1, device=self.device)
        names.update(k=k, g=k.repeat(side, 1), b=x < y)
        for name, dtype in [("s", torch.float), ("m", torch.bool), ("i", torch.long)]:
            names[name] = x.new_empty(0, dtype=dtype)
        self.work = eval("lambda: " + call, names)  # a row of bench/maths.lua
        return {"sum": torch.as_tensor(self.work()).double().sum().item()}

    def time(self, runner, repeats):
        work = self.work
        self.wait()
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        self.wait()
        return {"seconds": time.perf_counter() - start}


def main():
    peer = Peer()
    with torch.inference_mode():
        for line in sys.stdin:
            request = json.loads(line)
            try:
                answer = getattr(peer, request.pop("request"))(**request)
            except RuntimeError as error:
                answer = {"failure": str(error)}
            print(json.dumps(answer), flush=True)


main()
