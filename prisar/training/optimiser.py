"""Muon (Jordan et al., 2024). `torch.optim.Muon` takes no convolutions, and its bf16 crawls on most CPUs."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn


def orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that bring every singular value near 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    """Scaled to the size of AdamW's steps, so that the two share a learning rate."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay, "momentum": 0.9})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"]
                velocity.lerp_(weight.grad, 1 - group["momentum"])
                update = orthogonalise(weight.grad.lerp(velocity, group["momentum"]).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape_as(weight), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5)


def make_optimisers(model: nn.Module, weight_decay: float) -> list[torch.optim.Optimizer]:
    """Muon for matrices; AdamW for vectors and the thin layers at either end."""
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for weight in model.parameters():
        if weight.requires_grad:
            (matrices if weight.ndim > 1 and min(weight.shape[:2]) >= 16 else others).append(weight)
    adam = torch.optim.AdamW(others, 0.0, (0.9, 0.99), weight_decay=0, fused=True)
    return [Muon(matrices, weight_decay), adam] if matrices else [adam]
