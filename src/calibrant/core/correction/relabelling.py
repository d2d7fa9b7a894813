"""Other labels that the labelled rows might have had, and what each would do to an estimate."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calibrant.core.arrays import Floats, Ints, has_spread, numbered
from calibrant.core.inference.estimate import TINY, Component, LabelEffects, Unseen, of_clusters
from calibrant.core.strata import Strata

_STEPS = 10  # a scale of up to eleven points keeps each of its values
_SAME = 1e-3  # of the mean gap between labels; nearer ones are one rating


@dataclass(frozen=True)
class Relabelling:
    """The design's columns on the labelled rows, with each label changed in turn."""

    columns: Floats
    """By column, alternative and row."""
    chance: Floats
    """Of each alternative. Those of one measured variable add up to 1."""
    variable: Ints
    """Whose label each alternative changes."""
    offsets: Floats
    """The columns with the coders' offsets moved by a standard error, in each direction."""
    weight: Floats
    """Of each row."""
    unseen: Unseen


def other_numbers(
    labels: Floats, ends: tuple[float, float], agreement: float = 0.0
) -> tuple[Floats, Floats]:
    """The labels' own distribution with both `ends` of the scale added, on a few values.

    `agreement` is the share of the scores that equal their label. The fewer errors the labels show,
    the less is known of an error's size, and the more often the ends count.
    """
    (low, high), n = ends, len(labels)
    values, times = np.concatenate([labels, ends]), np.ones(n + 2)
    times[n:] = _times_added(n, agreement)
    steps = np.rint((values / 2 - low / 2) / ((high / 2 - low / 2) or 1) * _STEPS).astype(np.intp)
    counts = np.bincount(steps, times)
    some = np.zeros(len(counts))
    some[steps] = values
    means = some + np.bincount(steps, times * (values - some[steps])) / np.maximum(counts, 1)
    used = counts.nonzero()
    return means[used], counts[used] / counts.sum()


def error_size(labels: Floats, residuals: Floats, df: int) -> float:
    """How far a wrong label lies from the right one, as a part of the gap between two labels.

    A continuous label can hide only what the ordinary columns leave unexplained, which is its
    `residuals` on `df` degrees of freedom. A rating or a class is wrong by whole steps.
    """
    low, high = labels.min(), labels.max()
    if df < 1 or not has_spread(low, high):
        return 1.0
    own, left = (labels - low) / (high - low), residuals / (high - low)
    own -= own.sum() / len(own)
    explained = max(1 - (left @ left / df) / (own @ own / (len(own) - 1)), 0)
    return math.sqrt(1 - (1 - tied(own)) * explained)


def tied(labels: Floats) -> float:
    """The share of the labels that equal another: near 1 for ratings, and 0 if continuous."""
    (own := labels / 2).sort()
    near = _SAME * (own.item(-1) - own.item(0)) / len(own) or TINY
    return 1 - float((np.minimum(own[1:] - own[:-1], near) / near).sum()) / max(len(own) - 1, 1)


def other_classes(labels: Ints, classes: int, agreement: float = 0.0) -> tuple[Ints, Floats]:
    """The labels' own distribution with each class added, as `other_numbers` adds 0 and 1."""
    more = 2 * (_times_added(len(labels), agreement) - 1) / classes
    counts = np.bincount(labels, minlength=classes) + 1 + more
    return np.arange(classes), counts / counts.sum()


def _times_added(n: int, agreement: float) -> float:
    return (n + 1) / (n * (1 - agreement) + 1)


def with_label_effects(
    influence: Floats,
    df: Floats | None,
    cluster: Ints | None,
    relabelling: Relabelling,
    effect: Callable[[Floats], Floats],
    strata: Strata | None = None,
) -> tuple[list[Component], LabelEffects]:
    """The component of the labelled units, that of any coders' offsets, and the labels' effects.

    `influence` has a row for each labelled row, with its `df`, or for each `cluster`. `effect`
    turns columns like those of `relabelling` into changes of the estimate: (alternative, row, d).
    """
    changes, chance = effect(relabelling.columns).T, relabelling.chance
    (d, n, size), weight = changes.shape, relabelling.weight
    if cluster is not None:
        order = np.argsort(cluster, kind="stable")
        changes, weight = changes[:, order], weight[order]
    # A label's part in the variance is expected to follow the variance of its possible effects.
    same = relabelling.variable[:, None] == relabelling.variable
    expected = changes @ (np.sqrt(chance)[:, None] * (np.eye(size) - same * chance)).T
    first = np.arange(n) if cluster is None else cluster_starts(cluster)
    if strata is not None and cluster is not None:
        df = strata.df(np.unique(cluster))
    own = of_clusters(influence, expected.reshape(d, -1).T, first * size, df)
    components, chances = [own], chance[None].repeat(n, 0).ravel()
    if relabelling.offsets.size:
        components.append(Component(effect(relabelling.offsets).sum(axis=1), len(first) - 1.0))
    return components, LabelEffects(
        changes.reshape(d, -1).T, chances, chances, weight.repeat(size), relabelling.unseen
    )


def cluster_starts(cluster: Ints) -> Ints:
    """Where each cluster starts, once the rows are sorted by it."""
    sizes = np.bincount(numbered(cluster)[1])
    return np.cumsum(sizes) - sizes


def spare(leverage: Floats) -> Floats:
    """What a label keeps of its degree of freedom, and of its squared jackknife influence (HC2).

    A label that alone fixes a slope counts as one of a pair.
    """
    return np.maximum(1 - leverage, 0.5)
