"""Whole programs, as their users would write them. None of them knows of mpsx.

Each takes a device, a size and a function that may compile its model, and gives its step.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Step = Callable[[], Tensor]
Wrap = Callable[[Any], Any]


def _training(
    model: nn.Module, optimizer: torch.optim.Optimizer, inputs: tuple[Tensor, ...], labels: Tensor
) -> Step:
    def step() -> Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(*inputs).flatten(0, -2), labels.flatten())
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def transformer(device: str, large: bool, wrap: Wrap) -> Step:
    width, layers, batch, length, words = (
        (256, 4, 16, 256, 8000) if large else (128, 2, 8, 64, 1000)
    )
    layer = nn.TransformerEncoderLayer(width, width // 32, 4 * width, dropout=0.1, batch_first=True)
    model = nn.Sequential(
        nn.Embedding(words, width), nn.TransformerEncoder(layer, layers), nn.Linear(width, words)
    ).to(device)
    tokens = torch.randint(words, (batch, length + 1)).to(device)
    return _training(
        wrap(model), torch.optim.AdamW(model.parameters()), (tokens[:, :-1],), tokens[:, 1:]
    )


def convnet(device: str, large: bool, wrap: Wrap) -> Step:
    batch, side = (128, 64) if large else (32, 32)
    layers: list[nn.Module] = []
    for before, after in [(3, 32), (32, 64), (64, 128)]:
        layers += [
            nn.Conv2d(before, after, 3, padding=1),
            nn.BatchNorm2d(after),
            nn.ReLU(),
            nn.MaxPool2d(2),
        ]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10)).to(
        device
    )
    images, labels = torch.randn(batch, 3, side, side), torch.randint(10, (batch,))
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    return _training(wrap(model), optimizer, (images.to(device),), labels.to(device))


def _graph(device: str, large: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Features, edges and labels. A few nodes have many of the edges."""
    nodes, edges = (50_000, 600_000) if large else (3000, 30_000)
    ends = torch.stack([torch.rand(edges), torch.rand(edges) ** 2]).mul(nodes).long()
    return torch.randn(nodes, 64).to(device), ends.to(device), torch.randint(8, (nodes,)).to(device)


def graph_layers(device: str, large: bool, wrap: Wrap) -> Step:
    from torch_geometric.nn import GATConv, GCNConv, SAGEConv

    class Network(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.layers = nn.ModuleList(
                [GCNConv(64, 64), SAGEConv(64, 64), GATConv(64, 16, heads=4)]
            )
            self.out = nn.Linear(64, 8)

        def forward(self, x: Tensor, edges: Tensor) -> Any:
            for layer in self.layers:
                x = F.dropout(layer(x, edges).relu(), 0.2)
            return self.out(x)

    features, edges, labels = _graph(device, large)
    model = Network().to(device)
    return _training(wrap(model), torch.optim.Adam(model.parameters()), (features, edges), labels)


def graph_segments(device: str, large: bool, wrap: Wrap) -> Step:
    class Network(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.layers = nn.ModuleList([nn.Linear(64, 64), nn.Linear(64, 64)])
            self.out = nn.Linear(64, 8)

        def forward(self, x: Tensor, sources: Tensor, degrees: Tensor) -> Any:
            for layer, reduce in zip(self.layers, ("mean", "max"), strict=True):
                x = (
                    x
                    + torch.segment_reduce(
                        layer(x)[sources], reduce, lengths=degrees, initial=0
                    ).relu()
                )
            return self.out(x)

    features, (sources, targets), labels = _graph(device, large)
    inputs = features, sources[targets.argsort()], targets.bincount(minlength=len(features))
    model = Network().to(device)
    return _training(wrap(model), torch.optim.Adam(model.parameters()), inputs, labels)


def kmeans(device: str, large: bool, wrap: Wrap) -> Step:
    def improve(points: Tensor, centres: Tensor) -> Tensor:
        nearest = ((points[:, None] - centres[None]) ** 2).sum(-1).argmin(1)
        sums = torch.zeros_like(centres).index_add_(0, nearest, points)
        counts = torch.zeros_like(centres[:, 0]).index_add_(
            0, nearest, torch.ones_like(points[:, 0])
        )
        return sums / counts.clamp(min=1)[:, None]

    count, dims, clusters = (200_000, 12, 30) if large else (10_000, 6, 10)
    points, run = torch.randn(count, dims).to(device), wrap(improve)
    return lambda: run(points, points[:clusters])


def standardise(device: str, large: bool, wrap: Wrap) -> Step:
    def scores(table: Tensor) -> Tensor:
        missing = table.isnan()
        centred = table - table.nanmean(0)
        spread = (centred.square().nansum(0) / ((~missing).sum(0) - 1)).sqrt()
        return torch.where(missing, 0.0, centred / spread).clamp(-3, 3)

    table = torch.randn((1_000_000, 30) if large else (20_000, 10)) * 7 + 40
    table = table.masked_fill(torch.rand_like(table) < 0.1, torch.nan).to(device)
    run = wrap(scores)
    return lambda: run(table)


def timestamps(device: str, large: bool, wrap: Wrap) -> Step:
    def by_hour_of_week(nanoseconds: Tensor, amounts: Tensor) -> Tensor:
        seconds = nanoseconds // 1_000_000_000
        bucket = (seconds // 86_400 + 3) % 7 * 24 + seconds % 86_400 // 3600
        return amounts.new_zeros(7 * 24).scatter_add_(0, bucket, amounts)

    count = 10_000_000 if large else 100_000
    times = torch.randint(1_600_000_000 * 10**9, 1_700_000_000 * 10**9, (count,)).to(device)
    amounts, run = torch.rand(count).to(device), wrap(by_hour_of_week)
    return lambda: run(times, amounts)


def generation(device: str, large: bool, wrap: Wrap) -> Step:
    from transformers import GPT2Config, GPT2LMHeadModel

    shape: dict[str, Any] = (
        {"n_layer": 6} if large else {"n_layer": 2, "n_embd": 128, "n_head": 4, "vocab_size": 5000}
    )
    model: Any = GPT2LMHeadModel(GPT2Config(**shape, bos_token_id=0, eos_token_id=0))
    model = model.eval().to(device)
    model.forward = wrap(model.forward)
    prompt = torch.randint(1, 5000, (1, 16)).to(device)
    return lambda: model.generate(prompt, min_new_tokens=24, max_new_tokens=24, pad_token_id=0)


# Each, and the library that it needs.
WORKLOADS: dict[str, tuple[Callable[[str, bool, Wrap], Step], str]] = {
    "transformer": (transformer, "torch"),
    "convnet": (convnet, "torch"),
    "graph-layers": (graph_layers, "torch_geometric"),
    "graph-segments": (graph_segments, "torch"),
    "kmeans": (kmeans, "torch"),
    "standardise": (standardise, "torch"),
    "timestamps": (timestamps, "torch"),
    "generation": (generation, "transformers"),
}
