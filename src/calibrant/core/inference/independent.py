"""The influences of very many independent rows, in memory that does not grow with them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrant.core.arrays import Floats, inner_products, roots
from calibrant.core.inference.estimate import Component

FULL_LEVERAGE = 1 - 1e-10
_LEAST_LEVERAGE = 1e-4  # rows with less leave over a thousand degrees of freedom
_MOST_CELLS = 2**23


@dataclass(frozen=True)
class RowInfluences:
    """Sums over rows, in coordinates in which the information matrix is the identity.

    Only rows of high leverage can take the degrees of freedom down, so only they are kept.
    """

    covariance: Floats
    pooled: Floats
    """The part of `covariance` from the rows that were not kept."""
    n_pooled: int
    kept: Floats
    """The root of each kept row's own information: (row, root, d)."""
    leverage: Floats
    weight: Floats

    @staticmethod
    def keeps(leverage: Floats, d: int) -> np.ndarray:
        return leverage > max(_LEAST_LEVERAGE, d * d / _MOST_CELLS)

    @classmethod
    def of(
        cls, influence: Floats, keep: np.ndarray, kept: Floats, leverage: Floats, weight: Floats
    ) -> Self:
        """`influence` is (d, row). The other arrays are of the rows to `keep`."""
        covariance, n_pooled = inner_products(influence), len(keep) - len(leverage)
        own = inner_products(influence.compress(keep, axis=1)) if n_pooled else covariance
        return cls(covariance, covariance - own, n_pooled, kept, leverage, weight)

    def __add__(self, other: Self) -> "RowInfluences":
        return RowInfluences(
            self.covariance + other.covariance,
            self.pooled + other.pooled,
            self.n_pooled + other.n_pooled,
            np.concatenate([self.kept, other.kept]),
            np.append(self.leverage, other.leverage),
            np.append(self.weight, other.weight),
        )

    def component(self, variance: Floats | float) -> Component:
        """`variance` is that of the kept rows' outcomes, in multiples of the model's own."""
        n, per_row, d = self.kept.shape
        expected = (self.kept * np.sqrt(self.weight * variance)[:, None, None]).reshape(-1, d)
        df, starts = np.maximum(1 - self.leverage, 1e-12), np.arange(n) * per_row
        if self.n_pooled:
            expected = np.vstack([expected, roots(self.pooled)])
            df, starts = np.append(df, self.n_pooled), np.append(starts, n * per_row)
        single = len(starts) == len(expected)
        return Component(roots(self.covariance), df, expected, None if single else starts)

    def loose(self, matrix: Floats) -> np.ndarray:
        """Which values ``matrix @ coefficients`` rest on a row that nothing else checks."""
        if not (full := self.leverage > FULL_LEVERAGE).any():
            return np.zeros(len(matrix), bool)
        alone = self.kept[full].reshape(-1, matrix.shape[1])
        matrix = matrix / np.abs(matrix).max(axis=1, keepdims=True)
        return np.abs(alone @ matrix.T).max(axis=0) > 1e-6
