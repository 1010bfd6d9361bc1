"""PyTorch's ResNet-50, with the weights of bench/resnet50.lua. It answers suites/compile.lua."""

import math

import torch
from conv import Peer as ConvPeer
from conv import serve
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

ROW_STEP, START_STEP = 61, 101


def make_noise(count):
    values, state = [], 1
    for _ in range(count):
        state = state * 48271 % 2147483647
        values.append(state / 2147483647 * 2 - 1)
    return torch.tensor(values)


NOISE = make_noise(2**18)


def normalized(planes, outputs, kernel, stride):
    conv = nn.Conv2d(planes, outputs, kernel, stride, kernel // 2, bias=False)
    return [conv, nn.BatchNorm2d(outputs)]


class Block(nn.Module):
    def __init__(self, planes, width, stride):
        super().__init__()
        self.main = nn.Sequential(
            *normalized(planes, width, 1, 1),
            nn.ReLU(True),
            *normalized(width, width, 3, stride),
            nn.ReLU(True),
            *normalized(width, 4 * width, 1, 1),
        )
        projects = planes != 4 * width
        self.shortcut = nn.Sequential(*normalized(planes, 4 * width, 1, stride)) if projects else None

    def forward(self, x):
        return self.main(x).add_(self.shortcut(x) if self.shortcut else x).relu_()


def draws(module):
    """Each tensor of a module, with the scale and the shift of its noise."""
    if isinstance(module, nn.BatchNorm2d):
        yield from ((module.weight, 0.3, 0.7), (module.bias, 0.3, 0))
        yield from ((module.running_mean, 0.3, 0), (module.running_var, 0.5, 1.25))
    elif isinstance(module, (nn.Conv2d, nn.Linear)):
        yield module.weight, math.sqrt(6 / module.weight[0].numel()), 0
        if module.bias is not None:
            yield module.bias, 0.3, 0


def build(device, dtype, layout):
    with torch.device("meta"):
        layers, planes = [*normalized(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)], 64
        for stage, blocks in enumerate((3, 4, 6, 3)):
            for block in range(blocks):
                layers.append(Block(planes, 64 << stage, 2 if stage and not block else 1))
                planes = 256 << stage
        model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(planes, 1000))
    model, noise = model.to_empty(device=device).eval(), NOISE.to(device)
    tensors = [draw for module in model.modules() for draw in draws(module)]
    for index, (tensor, scale, shift) in enumerate(tensors):
        rows = noise.as_strided((len(tensor), tensor[0].numel()), (ROW_STEP, 1), index * START_STEP)
        tensor.copy_((rows * scale + shift).reshape(tensor.shape))
    return model.to(dtype=dtype, memory_format=layout)


def fold(model):
    """Moves each batch normalisation into the convolution before it."""
    for layers in [module for module in model.modules() if isinstance(module, nn.Sequential)]:
        for index in reversed(range(1, len(layers))):
            if isinstance(layers[index], nn.BatchNorm2d):
                layers[index - 1] = fuse_conv_bn_eval(layers[index - 1], layers[index])
                del layers[index]
    return model


def recorded(model, images):
    """As cudnn.compile does, each call takes its input from a tensor of the caller's."""
    static = images.clone(memory_format=torch.channels_last)
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(2):
            model(static)
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        scores = model(static)

    def replay():
        static.copy_(images)
        graph.replay()
        return scores, model

    return replay


class Peer(ConvPeer):
    def start(self, settings):
        about = super().start(settings)
        self.side, self.tuning = settings["side"], settings["tuning"]
        # Otherwise tuning spends most of its time allocating and freeing workspaces.
        getattr(torch._C, "_cudnn_set_conv_benchmark_empty_cache", bool)(False)
        return about

    def images(self, batch, dtype):
        sizes, strides = (batch, 3, self.side, self.side), (ROW_STEP, self.side**2, self.side, 1)
        return NOISE.to(self.device, dtype).as_strided(sizes, strides).contiguous()

    def reference(self):
        """The first image's scores, computed in double."""
        torch.backends.cudnn.benchmark = False
        model = build(self.device, torch.double, torch.contiguous_format)
        return {"scores": model(self.images(1, torch.double))[0].tolist()}

    def prepare(self, batch, precision):
        torch.backends.cudnn.benchmark = self.tuning
        torch.backends.cudnn.allow_tf32 = precision == "tf32"
        torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
        dtype = torch.half if precision == "half" and self.on_gpu else torch.float
        images, model = self.images(batch, dtype), build(self.device, dtype, torch.contiguous_format)
        self.batch_images = images
        self.rivals = {"eager": lambda: model(images)}
        model(images)
        if self.on_gpu:
            self.rivals["replay"] = recorded(build(self.device, dtype, torch.channels_last), images)
            torch.cuda.empty_cache()
        self.wait()
        return {"rivals": list(self.rivals)}

    def prepare_folded(self):
        """Adds the folded model to the last rivals, and gives its scores for the first image."""
        images = self.batch_images
        model = fold(build(self.device, torch.float, torch.contiguous_format))
        model = model.to(dtype=images.dtype, memory_format=torch.channels_last)
        if self.on_gpu:
            torch.compiler.reset()
            model = torch.compile(model, mode="reduce-overhead", dynamic=False, fullgraph=True)

        def folded():
            torch.compiler.cudagraph_mark_step_begin()
            return model(images)

        for _ in range(3):  # to compile, to record the CUDA graph, and to replay it
            scores = folded()[0].tolist()
        self.rivals["folded"] = folded
        return {"scores": scores}

    def time(self, runner, repeats):
        self.function, self.arguments = self.rivals[runner], ()
        return {"seconds": self.run(repeats)[0]}


if __name__ == "__main__":
    with torch.inference_mode():
        serve(Peer())
