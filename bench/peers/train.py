"""PyTorch's side of suites/train.lua: the steps of bench/training.lua, run eagerly."""

import torch
from conv import serve
from resnet50 import Peer as ResNetPeer
from resnet50 import build
from torch import nn
from torch.nn import functional

LAYERS = 2


def wave(shape, rate, height):
    index = torch.arange(1, torch.Size(shape).numel() + 1, dtype=torch.double)
    return ((index * rate).sin() * height).float().view(shape)


class LSTM(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(width, 4 * width) for _ in range(2 * LAYERS))
        for rate, linear in enumerate(self.linears, 1):
            for parameter in linear.parameters():
                parameter.copy_(wave(parameter.shape, rate, 0.08))

    def forward(self, sequence):
        linears, zero, outputs = list(self.linears), torch.zeros_like(sequence[0]), []
        state = [(zero, zero)] * LAYERS
        for x in sequence:
            for layer, (c, h) in enumerate(state):
                i, f, o, g = (linears[2 * layer](x) + linears[2 * layer + 1](h)).chunk(4, 1)
                c = f.sigmoid() * c + i.sigmoid() * g.tanh()
                x = o.sigmoid() * c.tanh()
                state[layer] = c, x
            outputs.append(x)
        return torch.stack(outputs)


class Peer(ResNetPeer):
    def resnet50(self, case, dtype):
        model = build(self.device, dtype, torch.contiguous_format).train()
        images = self.images(case["batch"], torch.float).cpu()
        labels = torch.arange(case["batch"]) % 1000

        def loss():
            scores = model(images.to(self.device, dtype))
            return functional.cross_entropy(scores, labels.to(self.device))

        return model, loss

    def lstm(self, case, dtype):
        model = LSTM(case["width"]).to(self.device, dtype)
        sequence = wave((case["steps"], case["batch"], case["width"]), 0.5, 1)

        def loss():
            x = sequence.to(self.device, dtype)
            return functional.mse_loss(model(x), x)

        return model, loss

    def prepare(self, name, case, checked):
        torch.backends.cudnn.allow_tf32 = case["precision"] == "tf32"
        torch.backends.cuda.matmul.allow_tf32 = case["precision"] == "tf32"
        dtype = torch.half if case["precision"] == "half" and self.on_gpu else torch.float
        with torch.no_grad():
            model, find_loss = getattr(self, case["model"])(case, dtype)
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9, weight_decay=1e-4)

        def step():
            loss = find_loss()
            value = loss.item()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            return value

        self.rivals = {name: step}
        before = [parameter.detach().clone() for parameter in model.parameters()]
        loss = step()
        # optim.sgd adds the weight decay into the gradients.
        decayed = [p.grad.double() + 1e-4 * old for p, old in zip(model.parameters(), before)]
        return {"loss": loss, "norm": torch.cat([d.flatten() for d in decayed]).norm().item()}


serve(Peer())
