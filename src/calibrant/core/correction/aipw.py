"""Augmented inverse-probability weighting (AIPW) of a design's moments.

Let Z be the design with scores in its measured columns, and Y the gold versions of those columns.
The working model regresses Y on Z over the labelled rows. Their moments are then moved by that
regression's image of the difference between all rows and the labelled rows. This solves the AIPW
equation of every estimand whose score is quadratic, and needs only that the labelled rows were
drawn with known probabilities.
"""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from calibrant.core.arrays import Floats, Ints
from calibrant.core.correction.gram import UnitGrams, unpack
from calibrant.core.correction.moments import (
    Batch,
    HeldRows,
    Moments,
    Statistic,
    batch_of,
    gradient,
    outer,
    slices,
    standardise,
    unit_factor,
    unit_grams,
)
from calibrant.core.correction.relabelling import Relabelling, spare, with_label_effects
from calibrant.core.correction.sums import Layout, Sums
from calibrant.core.correction.working_model import leverage, project
from calibrant.core.inference.estimate import Component, Estimate


class Correction:
    """The regression of gold on scores, and the corrected moments that follow from it."""

    def __init__(self, sums: Sums, layout: Layout) -> None:
        self.sums, self.layout = sums, layout
        self.centre, self.scale = layout.centre[: layout.k].copy(), layout.scale[: layout.k].copy()
        self.centre[layout.measured], self.scale[layout.measured], y = standardise(sums.y)
        self.gold = HeldRows(np.concatenate([sums.z, y]), sums.weight, sums.cluster)
        self._p = len(sums.total)
        self._design = np.arange(layout.k)
        self._design[layout.measured] = self._p - 1 + np.arange(len(y))

    @cached_property
    def moments(self) -> Moments:
        """The corrected moments. The first units of their jackknife are the labelled ones."""
        sums, gold = self.sums, self.gold
        if sums.cluster is None:
            factor = np.concatenate([np.sqrt(self.spare), unit_factor(self._rest)])
        else:
            counts = np.repeat([gold.count, sums.units.count], [gold.count, self._rest.count])
            factor = np.sqrt(1 - 1 / counts)
        whole, df = self.correct(sums.total[None], gold.total[None]), sums.units.df
        own = copy.copy(self)  # which will not hold the moments, so that no cycle keeps them alive
        unit_roots = None if sums.cluster is None else own._imputed_roots
        return Moments(self.centre, self.scale, whole, sums.n, own._deleted, factor, unit_roots, df)

    def estimate(
        self, statistic: Statistic, outcomes: Sequence[int], relabelling: Relabelling
    ) -> Estimate:
        """A corrected statistic, with the jackknife of the whole procedure."""
        value, influence = self.moments.jackknife(statistic)
        units = self.sums.units
        if units.strata is not None and units.clusters is not None:
            held = self._gold_positions
            order = np.append(units.clusters[held], np.delete(units.clusters, held))
            influence = units.strata.centred(order, influence)
        labelled, rest = influence[: self.gold.count], influence[self.gold.count :]
        slopes = gradient(
            self.labels_alone(self.gold.total[None]), statistic, self.layout.measured.tolist()
        )
        components, labels = with_label_effects(
            labelled,
            self.spare if self.sums.cluster is None else None,
            self.sums.cluster,
            relabelling,
            partial(self._effects, slopes),
            units.strata,
        )
        if self.sums.cluster is None:
            components.append(Component(rest, np.inf))
        elif len(rest):
            components.append(self.moments.component(statistic, outcomes, rest))
        return statistic.in_units(Estimate.of(value, *components, labels=labels))

    @cached_property
    def spare(self) -> Floats:
        """Of each labelled row, by its leverage in the working model."""
        z, first, last = self.sums.z, 1 + self.layout.k, 1 + len(self.layout.centre)
        return spare(leverage(np.concatenate([z[:first], z[last:]]), self.gold.weight))

    @cached_property
    def imputation(self) -> Floats:
        """The matrix from a row of Z to the working model's design, in its own units."""
        p, (mean, cov) = self._p - 1, batch_of(self.gold.total[None])
        image = self._image(cov, batch_of(self.sums.total[None])[1])[0].T
        constant = mean[0, self._design] - image @ mean[0, :p]
        matrix = np.column_stack([constant, image]) * self.scale[:, None]
        matrix[:, 0] += self.centre
        return matrix

    def labels_alone(self, labelled: Floats) -> Batch:
        """The design's moments in a batch of Gram matrices of the labelled rows."""
        (mean, cov), design = batch_of(labelled), self._design
        return mean[:, design], cov[:, design[:, None], design]

    def correct(self, everyone: Floats, labelled: Floats) -> Batch:
        """The corrected moments of a batch of Gram matrices of all rows and the labelled ones."""
        p, design = self._p - 1, self._design
        (mean_all, cov_all), (mean, cov) = batch_of(everyone), batch_of(labelled)
        shared = len(cov) < len(cov_all)
        image = self._image(cov, batch_of(self.sums.total[None])[1] if shared else cov_all)
        return (
            mean[:, design] + ((mean_all - mean[:, :p])[:, None] @ image)[:, 0],
            cov[:, design[:, None], design] + image.mT @ (cov_all - cov[:, :p, :p]) @ image,
        )

    def _image(self, cov_gold: Floats, cov_all: Floats) -> Floats:
        """The slopes of each of the design's columns on Z."""
        p = self._p - 1
        image = np.eye(p, self.layout.k)[None].repeat(len(cov_gold), 0)
        image[:, :, self.layout.measured] = project(cov_gold, cov_all, self.layout, self.gold.count)
        return image

    def _effects(self, slopes: Floats, columns: Floats) -> Floats:
        """The change in a statistic of the labels alone, if each row had these `columns`."""
        _, size, n = columns.shape
        base = self.gold.rows[1 + self._design, None]
        other, measured = columns - self.centre[:, None, None], self.layout.measured
        other /= self.scale[:, None, None]
        steps = (other[measured] - base[measured]) * (self.gold.weight / self.gold.total[0, 0])
        middle = np.add(other, base, out=other).reshape(len(base), -1)
        effects = np.zeros((slopes.shape[2], size * n))
        for step, slope in zip(steps.reshape(len(steps), -1), slopes, strict=True):
            # Of the indicators of many classes, only two change in any row.
            rows = np.flatnonzero(np.abs(step) > 1e-20) if len(steps) > 4 else slice(None)
            effects[:, rows] += step[rows] * (2 * slope[:1].T + slope[1:].T @ middle[:, rows])
        return effects.reshape(-1, size, n).transpose(1, 2, 0)

    def _imputed_roots(self) -> Floats:
        """The roots of the clusters' Gram matrices of the working model's standardised design."""
        constant = np.eye(self._p)[:1]
        design = (self.imputation - self.centre[:, None] * constant) / self.scale[:, None]
        return self.sums.units.roots(self._p, single_rows=False) @ np.vstack([constant, design]).T

    @cached_property
    def _rest(self) -> UnitGrams:
        """The units that hold no label. Deleting one of many rows is a linear change."""
        units = self.sums.units
        if units.clusters is None:
            return units.linearised()
        packed = np.delete(units.packed, self._gold_positions, axis=0)
        return UnitGrams(packed, len(packed))

    @cached_property
    def _gold_positions(self) -> Ints:
        known, gold = self.sums.units.clusters, self.gold.clusters
        assert known is not None and gold is not None and gold.clusters is not None
        return np.searchsorted(known, gold.clusters)

    def _deleted(self) -> Iterator[Batch]:
        sums, gold = self.sums, self.gold
        for part in slices(gold.count, len(gold.rows)):
            if sums.cluster is None:
                grams = outer(sums.z[:, part])
            else:
                grams = unpack(sums.units.packed[self._gold_positions[part]], self._p)
            yield self.correct(sums.total - grams, gold.total - gold.grams(part))
        for grams in unit_grams(self._rest, self._p):
            yield self.correct(sums.total - grams, gold.total[None])
