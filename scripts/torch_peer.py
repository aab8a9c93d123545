"""Times PyTorch's steps on one thread for benchmark_towers.py, which starts it where PyTorch is installed.

python torch_peer.py float32|bfloat16 channels_first|channels_last BATCH STEPS
"""

import itertools
import sys
import time

import torch
from torch import nn

PRECISION, LAYOUT, BATCH, STEPS = *sys.argv[1:3], int(sys.argv[3]), int(sys.argv[4])


def tower() -> nn.Module:
    """The three convolutions of benchmark_towers.py."""
    layers = []
    for inputs, outputs in itertools.pairwise((1, 32, 64, 128)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.MaxPool2d(2, ceil_mode=True)]
        layers += [nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10))


def main() -> None:
    torch.set_num_threads(1)
    layout = torch.channels_last if LAYOUT == "channels_last" else torch.contiguous_format
    model = tower().to(memory_format=layout)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    pixels = torch.randint(256, (STEPS + 1, BATCH, 1, 28, 28), dtype=torch.uint8)
    labels = torch.arange(BATCH) % 10

    def scaled(batch: torch.Tensor) -> torch.Tensor:
        return (batch / 64 - 2).to(memory_format=layout)

    for _ in sys.stdin:
        start = time.process_time()
        model.train()
        for batch in pixels[:-1]:
            with torch.autocast("cpu", torch.bfloat16, enabled=PRECISION == "bfloat16"):
                loss = nn.functional.cross_entropy(model(scaled(batch)), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        with torch.no_grad():
            model.eval()(scaled(pixels[-1]))
        print(time.process_time() - start, flush=True)


if __name__ == "__main__":
    main()
