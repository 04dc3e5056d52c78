"""The training loop that every network goes through."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import PartialState
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from prisar.core.errors import InputError
from prisar.core.progress import progress, say
from prisar.storage.atomic import atomic_path
from prisar.training.optimiser import make_optimisers

CHECKPOINT_EVERY_S = 30.0
WARM_UP, COOL_DOWN = 0.03, 0.7  # shares of the budget


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Training ends at whichever limit comes first, and the learning rate falls to zero on the way there."""

    steps: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.steps, self.minutes) if limit is not None]
        if not limits or not all(0 < limit < float("inf") for limit in limits):
            raise InputError("Training needs a positive number of steps or minutes.")

    def spent(self, step: int, elapsed_s: float) -> float:
        return max(step / self.steps if self.steps else 0, elapsed_s / 60 / self.minutes if self.minutes else 0)


def best_device() -> torch.device:
    return PartialState().device


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch without disturbing the caller's random state."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def optimise(
    model: nn.Module,
    next_loss: Callable[[], Tensor],
    budget: Budget,
    *,
    title: str,
    learning_rate: float,
    weight_decay: float,
    seed: int,
    checkpoint: Path | None = None,
) -> int:
    """Minimise `next_loss`, which draws its batch from torch's random state, and return the steps taken.

    Each step is seeded by its number, so a run that resumes from `checkpoint` ends where an unbroken one does.
    """
    optimisers = make_optimisers(model.train(), weight_decay)
    step, elapsed_s = 0, 0.0
    if checkpoint and checkpoint.exists():
        step, elapsed_s = _restore(checkpoint, model, optimisers)
        say(f"{title}: resuming at step {step}")
    saved_at = time.monotonic()
    started_at = saved_at - elapsed_s
    with progress(title, budget.spent(step, elapsed_s)) as update, seeded(seed):
        while (spent := budget.spent(step, elapsed_s)) < 1:
            torch.manual_seed(seed * 1_000_003 + step)
            loss = next_loss()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = learning_rate * min(spent / WARM_UP, 1, (1 - spent) / COOL_DOWN)
                optimiser.step()
                optimiser.zero_grad()
            step, elapsed_s = step + 1, time.monotonic() - started_at
            if checkpoint and (time.monotonic() - saved_at > CHECKPOINT_EVERY_S or budget.spent(step, elapsed_s) >= 1):
                _save(checkpoint, model, optimisers, step, elapsed_s)
                saved_at = time.monotonic()
            update(spent)
    model.eval()
    return step


def _save(path: Path, model: nn.Module, optimisers: list[torch.optim.Optimizer], step: int, elapsed_s: float) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": value for name, value in state.items()}
    tensors["clock"] = torch.tensor([step, elapsed_s], dtype=torch.float64)
    with atomic_path(path) as partial:
        save_file({name: value.contiguous() for name, value in tensors.items()}, partial)


def _restore(path: Path, model: nn.Module, optimisers: list[torch.optim.Optimizer]) -> tuple[int, float]:
    tensors = load_file(path)
    step, elapsed_s = tensors.pop("clock").tolist()
    model.load_state_dict({name: tensors.pop(f"model/{name}") for name in model.state_dict()})
    states = [optimiser.state_dict() for optimiser in optimisers]
    for key, value in tensors.items():
        number, index, name = key.split("/")
        states[int(number)]["state"].setdefault(int(index), {})[name] = value.clone()
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)
    return int(step), elapsed_s
