"""The two networks in PyTorch. As a script, one worker that times training steps on request."""

import sys
import time

import torch
from torch import nn


def conv_norm(inputs, outputs, size=1, stride=1, groups=1, relu=True):
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), *[nn.ReLU(inplace=True)] * relu)


class EDPBlock(nn.Module):
    def __init__(self, expansion, stride):
        super().__init__()
        wide = 32 * expansion
        self.residual = stride == 1
        self.body = nn.Sequential(
            conv_norm(32, wide),
            conv_norm(wide, wide, 3, stride, groups=wide),
            conv_norm(wide, 32, relu=False),
        )

    def forward(self, x):
        return x + self.body(x) if self.residual else self.body(x)


def mdscnet(classes, size):
    return nn.Sequential(
        conv_norm(1, 16, 3, 2),
        conv_norm(16, 16, 3, groups=16),
        conv_norm(16, 32),
        EDPBlock(4, 2),
        *(EDPBlock(3, 1) for _ in range(5)),
        conv_norm(32, 64),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, 128),
        nn.ReLU(),
        nn.Linear(128, classes),
    )


class SEResidualBlock(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        merged = inputs + width
        self.first, self.second = conv_norm(inputs, width, 3), conv_norm(width, width, 3)
        self.gate = nn.Sequential(
            nn.Linear(merged, merged // 8), nn.ReLU(), nn.Linear(merged // 8, merged), nn.Sigmoid()
        )

    def forward(self, x):
        a = self.first(x)
        merged = torch.cat([x, a + self.second(a)], 1)
        # Pooling before the gate is the same function and faster; ours does it too.
        return nn.functional.max_pool2d(merged, 2) * self.gate(merged.mean((2, 3)))[..., None, None]


def sercnet(classes, size):
    layers, channels = [nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(inplace=True)], 16
    for width in (16, 16, 32, 32, 64, 64):
        layers.append(SEResidualBlock(channels, width))
        channels += width
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * (size // 64) ** 2, classes))


NETWORKS = {"mdscnet": mdscnet, "sercnet": sercnet}


def serve(name, size, device):
    """For each number on standard input, train that many steps and print the seconds taken."""
    torch.set_num_threads(1)
    network = NETWORKS[name](6, size).to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    images = torch.rand(128, 1, size, size, device=device)
    labels = torch.randint(6, (128,), device=device)
    for line in sys.stdin:
        start = time.perf_counter()
        for _ in range(int(line)):
            batch = torch.randperm(128, device=device)[:32]
            optimiser.zero_grad()
            logits = network(images[batch].contiguous(memory_format=torch.channels_last))
            loss = nn.functional.cross_entropy(logits, labels[batch])
            loss.backward()
            optimiser.step()
        loss.item()
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), sys.argv[3])
