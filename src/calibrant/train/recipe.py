"""What every run of a grid has in common, and what tells the runs apart."""

import math
import re
from dataclasses import dataclass
from typing import Literal, get_args

from calibrant.errors import CalibrantError
from calibrant.words import suggestion

Schedule = Literal["exponential", "cosine", "triangular"]

MEMBERS = "*_seed*_step*"
"""The pattern of the columns that hold predictions."""

_FLOOR = 0.1  # the share of the learning rate at which decay ends and a triangle starts
_LEAST = {
    "iterations": 1,
    "snapshot_every": 1,
    "batch_size": 2,  # batch normalisation needs a variance
    "size": 8,
    "test_size": 4,
    "rng": 0,
}


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings that a run folder is bound to.

    Parameters
    ----------
    iterations
        The batches that each run learns from.
    snapshot_every
        The iterations between snapshots, at each of which the test images are scored.
    test_size
        The number of test images.
    size
        The side, in pixels, of the square to which images are resized.
    batch_size
        The images in a batch.
    learning_rate
        The highest learning rate of SGD.
    schedule
        Decay to a tenth over the run, or one cycle between snapshots.
    mirror
        Flip half of the training images from left to right.
    rng
        The seed of the test split, and of the runs' own seeds.
    """

    iterations: int = 10_000
    snapshot_every: int = 1_000
    test_size: int = 500
    size: int = 224
    batch_size: int = 32
    learning_rate: float = 0.01
    schedule: Schedule = "exponential"
    mirror: bool = False
    rng: int = 0

    def __post_init__(self) -> None:
        for field, least in _LEAST.items():
            if (value := getattr(self, field)) < least:
                raise CalibrantError(f"{flag(field)} must be at least {least}, not {value}.")
        if not 0 < self.learning_rate < 1e30:
            raise CalibrantError(
                f"--learning-rate must be a positive number such as 0.01, not {self.learning_rate}."
            )
        if self.schedule not in get_args(Schedule):
            raise CalibrantError(
                f"There is no schedule '{self.schedule}'. "
                + suggestion(self.schedule, get_args(Schedule))
            )
        if self.snapshot_every > self.iterations:
            raise CalibrantError(
                f"A snapshot every {self.snapshot_every:,} iterations never comes in a run of "
                f"{self.iterations:,}. Lower --snapshot-every."
            )

    @property
    def snapshots(self) -> list[int]:
        """The iterations after which the test images are scored. The last one always is."""
        return [*range(self.snapshot_every, self.iterations, self.snapshot_every), self.iterations]

    def next_snapshot(self, done: int) -> int:
        return min(done + self.snapshot_every, self.iterations)

    def rate(self, iteration: int) -> float:
        """The learning rate of an iteration, counted from 0.

        The cyclic schedules complete one cycle between snapshots, so each is taken at a low rate.
        """
        start = iteration - iteration % self.snapshot_every
        phase = (iteration - start) / (self.next_snapshot(start) - start)
        if self.schedule == "cosine":
            share = (1 + math.cos(math.pi * phase)) / 2
        elif self.schedule == "triangular":
            share = 1 - (1 - _FLOOR) * abs(2 * phase - 1)
        else:
            share = _FLOOR ** (iteration / self.iterations)
        return self.learning_rate * share


@dataclass(frozen=True)
class Run:
    """One cell of the grid."""

    architecture: str
    seed: int
    pretrained: bool

    @property
    def family(self) -> str:
        """The architecture, spelled so that it can be part of a file name."""
        return re.sub(r"[^\w.-]+", "-", self.architecture)

    @property
    def name(self) -> str:
        return f"{self.family}_seed{self.seed}"

    def member(self, iteration: int) -> str:
        """The column that holds one snapshot's predictions."""
        return f"{self.name}_step{iteration}"
