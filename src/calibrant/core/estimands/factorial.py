"""The terms of a factorial design, and their hypotheses as contrasts of the cells' means.

A design's `shape` is each factor's number of levels, and its cells run with the last factor
fastest. A term is a tuple of the positions of its factors; the empty one is the intercept.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations

import numpy as np

from calibrant.core.arrays import Floats
from calibrant.core.estimands.least_squares import stack

Term = tuple[int, ...]


def strata(between: int, within: int) -> list[Term]:
    """The within terms of a mixed design, after the empty one of the subjects' means."""
    return [(), *terms(within)] if between else terms(within)


def terms(n_factors: int) -> list[Term]:
    """The main effects, and then the interactions from the lowest order up."""
    factors = range(n_factors)
    return [term for order in factors for term in combinations(factors, order + 1)]


def contrasts(levels: int) -> Floats:
    """Orthonormal columns that sum to zero, one fewer than there are levels."""
    level, steps = np.arange(levels)[:, None], np.arange(1.0, levels)
    return ((level < steps) - (level == steps) * steps) / np.sqrt(steps * (steps + 1))


def coding(shape: Sequence[int], term: Term) -> Floats:
    """A term's orthonormal, sum-to-zero columns, with a row for each cell."""
    parts = [
        contrasts(levels) if factor in term else np.full((levels, 1), levels**-0.5)
        for factor, levels in enumerate(shape)
    ]
    return reduce(_kronecker, parts or [np.ones((1, 1))])


def _kronecker(first: Floats, second: Floats) -> Floats:
    """`numpy.kron` of two matrices, whose own overhead is most of the cost of a small design."""
    return (first[:, None, :, None] * second[:, None]).reshape(len(first) * len(second), -1)


def adjusted_for(n_factors: int, term: Term, ss_type: int) -> list[Term]:
    """The terms that are in the model when `term` is tested."""
    every = [(), *terms(n_factors)]
    if ss_type == 1:
        return every[: every.index(term)]
    if ss_type == 2:
        return [other for other in every if not set(term) <= set(other)]
    return [other for other in every if other != term]


def hypothesis(
    shape: Sequence[int], term: Term, counts: Floats, ss_type: int
) -> tuple[Floats, Floats]:
    """The contrasts of the cells' means that vanish where a term has no effect.

    Types I and II weigh the cells by their `counts`. The second array is an orthonormal basis of
    the model in which the term is tested, in the metric of those weights.
    """
    own = coding(shape, term)
    if ss_type == 3:
        return own.T, np.eye(len(own))
    root = np.sqrt(counts / counts.sum())[:, None]
    others = [coding(shape, other) for other in adjusted_for(len(shape), term, ss_type)]
    basis = np.linalg.qr(np.hstack([*others, own]) * root)[0]
    return (basis[:, -own.shape[1] :] * root).T, basis


def explained(contrast: Floats, means: Floats, counts: Floats) -> Floats:
    """Rows whose products are a hypothesis's sums of squares. `means` is cells by outcomes."""
    root = stack((contrast / np.sqrt(counts)).T)
    return np.asarray(np.linalg.solve(root.T, contrast @ means), float)
