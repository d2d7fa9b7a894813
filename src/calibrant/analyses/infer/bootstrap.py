"""The bootstrap of an estimand: its units, its intervals, and what to tell the reader.

A few labels understate their own spread, and a resample repeats only the errors that they show.
So whatever rests on labels is never more certain than the rules of `core.inference` allow.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from calibrant import references as ref
from calibrant.analyses.estimands.base import LABELLED, Estimand
from calibrant.analyses.infer.analytic import family
from calibrant.analyses.infer.charts import histogram, null_histogram
from calibrant.analyses.infer.method import Found, JointTest, Method, Terms
from calibrant.analyses.infer.survey import allowing_for_strata, stratified_units
from calibrant.analyses.options import Options
from calibrant.core.adjust import adjusted
from calibrant.core.arrays import Bools, Floats, Ints, has_spread, nested
from calibrant.core.inference.rules import NUMBER, Hypothesis, Scale, infer
from calibrant.core.inference.student import Inference
from calibrant.core.resampling import joint
from calibrant.core.resampling.bootstrap import Replicates, Statistic, Units, bootstrap
from calibrant.core.resampling.intervals import (
    Distribution,
    acceleration,
    hull,
    require_resamples,
    with_open_ends,
)
from calibrant.core.resampling.permutation import PermutationTest
from calibrant.core.resampling.running import Job, require_room
from calibrant.errors import CalibrantError
from calibrant.progress import progress
from calibrant.result import About, Covariance
from calibrant.words import count, percent

_FEW_UNITS = 30
_NAMES = {"bca": "BCa", "bc": "bias-corrected", "percentile": "percentile"}
_OF_F_TESTS = (
    "Each Wald F was referred to its distribution over resamples of the cells' means, centred on "
    "the estimates and widened for the error degrees of freedom."
)
_OF_P_VALUES = "A p-value is one minus the level at which the interval would reach the null value."
_LEFT_OUT = "A row is left out where the labels alone, or the scores alone, give no estimate."


def _complete(found: Replicates) -> Bools:
    """Which resamples gave every value."""
    return np.asarray(np.isfinite(found.resampled).all(axis=1))


class Bootstrap(Method):
    """Resamples rows or whole clusters, with the labelled ones apart from the rest.

    Resamples keep the sizes of the groups that the design fixed, unless clusters cut across them.
    """

    def __init__(self, estimand: Estimand, options: Options) -> None:
        super().__init__(estimand, options)
        require_resamples(options.resamples, self.options.confidence_level, options.alternative)
        advice = "Leave out method and the options of resampling."
        self.sample.sampling.design.refuse(
            "The bootstrap",
            "" if estimand.resampled_under else advice,
            honours=estimand.resampled_under,
        )
        self.block = block = self.sample.whole()
        self.interval: str | None = options.interval or "bca"
        """``None`` where the analysis gives tests alone."""
        self._guarded, self._said = bool(self.sample.measured), ""
        if self.sample.strata is None:
            group = estimand.fixed_groups()
            self.stratified = group is not None and nested(group, block.cluster)
            self.units = self._units(group if self.stratified else None)
        else:
            self.stratified, self.units = True, stratified_units(self.sample, self._sort_keys())
        if self.units.count < 2:
            unit = "row" if self.sample.cluster is None else f"cluster of '{self.sample.cluster}'"
            raise CalibrantError(
                f"There is only one {unit}, so there is nothing to resample. Check the columns "
                "that you named."
            )

    @property
    def seed(self) -> int:
        return self.options.seed

    def run(self, statistic: Statistic, *, cells: int, threaded: bool = True) -> Replicates:
        """Resample a statistic that holds `cells` numbers while it works on one resample."""
        total = self.options.resamples
        with progress("Resampling", total) as advance:
            job = Job(total, self.options.seed, advance)
            jackknife = self.interval == "bca"
            return bootstrap(
                statistic, self.units, job, cells=cells, jackknife=jackknife, threaded=threaded
            )

    def _p_values(
        self, tests: Mapping[str, Sequence[JointTest]], permute: Callable
    ) -> dict[str, list[float]]:
        alone = not self._said
        if alone:
            self.options.refuse(
                "interval", because="on F tests, which have no interval. Leave it out"
            )
            self.interval, self._said = None, _OF_F_TESTS
        found: dict[str, list[float]] = {}
        for basis, means in self.estimand.replicates(self).items():
            known, reported = _complete(means), not found
            if basis not in tests or not self._usable(known, "cells' means", reported=reported):
                continue
            found[basis], deviations = [], means.resampled[known] - means.value
            for name, analytic, contrast in tests[basis]:
                assert contrast is not None
                rng = np.random.default_rng([self.seed, 0, len(contrast)])
                null = joint.wald(deviations @ contrast.T, analytic.df_error, rng)
                test = PermutationTest(analytic.statistic, null, exact=False, tolerance=0.0)
                least = analytic.p_value if basis in LABELLED else 0.0
                found[basis].append(max(test.p_value("greater"), least))
                if reported and alone and name != tests[basis][0].name:
                    self.charts.append(null_histogram(test, f"F of {name}", "greater", "Bootstrap"))
        return found

    def _infer(self, terms: Terms) -> Found:
        asked = Hypothesis(self.options.confidence_level, self.options.alternative, terms.null)
        if terms.null is not None and not self._said:
            self._said = _OF_P_VALUES
        estimand, found = terms.estimand, {}
        for basis, replicates in estimand.replicates(self).items():
            scale = estimand.scale(basis)
            least: Sequence[Inference | None] = [None] * len(terms.names)
            try:
                if basis in LABELLED:
                    least = infer(estimand.unbiased(basis), asked, scale)
            except CalibrantError:
                self._leave_out(terms)
                continue
            found[basis] = self._intervals(terms, basis, replicates, asked, scale, least)
        return found

    def _simultaneous(
        self, terms: Terms, contrasts: Floats, adjust: str
    ) -> tuple[Found, Mapping[str, Sequence[float]]]:
        """Each interval is at the level that makes all hold at once."""
        require_room(self.options.resamples, len(contrasts))
        self._guarded, self._said = True, "Intervals hold simultaneously."
        m, alpha, p = len(contrasts), self.options.alpha, {}
        found: dict[str, list[Inference | None]] = {}
        terms.estimand.estimate(terms.estimand.bases[0])
        for basis, means in terms.estimand.replicates(self).items():
            pairs = means.transform(contrasts)
            known = _complete(pairs)
            try:
                analytic, least_p = family(terms, basis, contrasts, adjust, 1 - alpha)
            except CalibrantError:
                if not found:
                    raise
                continue
            if not self._usable(known, "differences", reported=not found):
                continue
            least, each = np.sort(joint.least_p(pairs.resampled[known])), alpha / m
            if adjust == "range":
                each = min(max(least[max(int(alpha * (len(least) + 1)) - 1, 0)], each), alpha)
            require_resamples(self.options.resamples, 1 - each)
            asked = Hypothesis(1 - each, null=0.0)
            found[basis] = self._intervals(terms, basis, pairs, asked, NUMBER, analytic)
            raw = np.array([(one and one.p_value) or 1.0 for one in found[basis]])
            share = (np.searchsorted(least, raw) + 1) / (len(least) + 1)
            own = (
                np.clip(share, raw, np.minimum(m * raw, 1))
                if adjust == "range"
                else adjusted(raw, adjust)
            )
            p[basis] = np.maximum(own, least_p).tolist()
        return found, p

    def _intervals(
        self,
        terms: Terms,
        basis: str,
        found: Replicates,
        asked: Hypothesis,
        scale: Scale,
        least: Sequence[Inference | None],
    ) -> list[Inference | None]:
        """Each value's inference from its replicates, and no more certain than the `least`."""
        reported, level = basis in ("corrected", "observed") and not terms.aside, float(asked.level)
        inferences: list[Inference | None] = []
        for j, (name, floor) in enumerate(zip(terms.names, least, strict=True)):
            label = terms.label(*name)
            if (distribution := self._distribution(found, j, scale, label, reported)) is None:
                self._leave_out(terms)
                inferences.append(None)
                continue
            one = distribution.infer(level=level, alternative=asked.alternative, null=asked.null)
            one = hull(one, floor) if floor and floor.std_error else one
            if found.unbounded is not None:
                one = with_open_ends(one, found.unbounded[:, j], asked)
            one = one._replace(
                conf_low=max(one.conf_low, scale.low), conf_high=min(one.conf_high, scale.high)
            )
            if reported and not one.std_error and terms.estimand.alone(basis, j):
                # One row or cluster is the same in every resample, which is not certainty.
                one = Inference(one.estimate, None, np.nan, np.nan)
            elif reported:
                runs_out = distribution.runs_out(level, asked.alternative) and not floor
                self._caution(one, label, runs_out, asked)
                self.charts.append(histogram(one, distribution.replicates, label, asked.null))
            inferences.append(one)
        if not terms.aside:
            self.covariances[basis] = Covariance(
                terms.names, partial(joint.covariance, found.resampled)
            )
        return inferences

    def _leave_out(self, terms: Terms) -> None:
        if not terms.aside:
            self.notes.append(_LEFT_OUT)

    def _usable(self, known: Bools, label: str, *, reported: bool) -> bool:
        """Whether enough resamples gave a value, as those of a `reported` row must."""
        failed = len(known) - int(np.count_nonzero(known))
        lost = f"{failed:,} of the {count(len(known), 'resample')} {self.estimand.failure}"
        if 2 * failed > len(known):
            if not reported:
                return False
            raise CalibrantError(
                f"The bootstrap of the {label} failed: {lost}. It needs more rows, or a statistic "
                "that has a value when rows are repeated or left out."
            )
        if reported and failed > 0.05 * len(known):
            self.notes.append(
                f"Warning: {lost}. They were left out, so the interval may be misleading."
            )
        elif reported and failed:
            self.notes.append(f"{lost}. They were left out.")
        return True

    @property
    def _widened(self) -> bool:
        """Whether the units are so few that resamples understate the error.

        On ordinary rows, an `interval` that is asked for by name is the textbook's.
        """
        textbook = self.sample.cluster is None and self.asked.interval is not None
        few = int(self.units.sizes.min()) < _FEW_UNITS
        return few and (self.sample.strata is not None or not (self._guarded or textbook))

    def _distribution(
        self, found: Replicates, column: int, scale: Scale, label: str, reported: bool
    ) -> Distribution | None:
        origin = np.broadcast_to(found.origin, len(found.value))[column]
        estimate, replicates = origin + found.value[column], origin + found.resampled[:, column]
        if not np.isfinite(estimate) and reported:
            raise CalibrantError(f"The {label} has no value on these rows. Check their columns.")
        known = np.isfinite(replicates)
        if not (np.isfinite(estimate) and self._usable(known, label, reported=reported)):
            return None
        estimate = float(np.clip(estimate, scale.low, scale.high))
        replicates = replicates[known]
        if self._widened:
            replicates = allowing_for_strata(estimate, replicates, self.units)
        replicates = np.clip(replicates, scale.low, scale.high)
        if not has_spread(min(replicates.min(), estimate), max(replicates.max(), estimate)):
            replicates = np.full(len(replicates), estimate)
        skew = acceleration(found.influence(column)) if self.interval == "bca" else 0.0
        return Distribution(estimate, replicates, self.interval or "percentile", skew)

    def _caution(self, found: Inference, label: str, runs_out: bool, asked: Hypothesis) -> None:
        ends = {"less": [found.conf_high], "greater": [found.conf_low]}.get(
            asked.alternative, found[2:4]
        )
        if not np.isfinite(ends).all():
            self.notes.append(
                f"The {label} rests on the most extreme values in the sample, which cannot show "
                "how much further out it may lie. That end of its interval is open."
            )
        elif found.std_error == 0:
            self.notes.append(
                f"Every resample gives the same {label}, as happens with constant data, so its "
                "interval is that one point and there is no test. It cannot allow for rarer "
                "values that the sample missed."
            )
        elif runs_out:
            self.notes.append(
                f"An end of a {percent(self.asked.confidence_level)} interval is the most "
                "extreme of the resamples, so it is too narrow. Raise n_resamples."
            )

    def _described(self, about: About) -> tuple[list[str], list[str]]:
        how, notes = self._how(), []
        intervals = f", with {_NAMES[self.interval]} intervals" if self.interval else ""
        source = ""
        if self.interval == "bca":
            self.citations.append(ref.EFRON_1987)
            source = f" ({ref.cite(ref.EFRON_1987)})"
        fewest = int(self.units.sizes.min())
        if self.interval and not (self._guarded or self._widened) and fewest < _FEW_UNITS:
            where = " in a group" if self.stratified else ""
            notes.append(
                f"Small sample: with only {count(fewest, 'row')}{where}, "
                "the textbook's interval tends to be too narrow. Leave out interval for one that "
                "allows for that."
            )
        correction, cited = self.estimand.correction()
        self.citations += cited
        methods = [
            correction,
            f"The bootstrap drew {how} from the seed {self.seed}{intervals}{source}.",
            self._said,
        ]
        if self._widened and self.interval:
            methods.append("The resamples were widened as Student's t is, for the few units.")
        if self._guarded:
            methods.append("No result is more certain than Student's t on the jackknife allows.")
        return methods, [*notes, f"Bootstrap: {how}{intervals}. rng={self.seed} repeats it."]

    def _how(self) -> str:
        cluster = self.sample.cluster
        what = "rows" if cluster is None else f"whole clusters of '{cluster}'"
        apart = " (labelled and unlabelled apart)" if self.sample.measured else ""
        within = " within groups" if self.stratified else ""
        if strata := self.sample.sampling.design.strata:
            apart, within = "", f" within strata of '{strata}'"
        return f"{count(self.options.resamples, 'resample')} of {what}{within}{apart}"

    def _units(self, group: Ints | None) -> Units:
        block = self.block
        stratum = np.zeros(len(block), np.intp) + (0 if group is None else group)
        if self.sample.measured:
            stratum *= 2
            if block.cluster is None:
                stratum[block.labelled] += 1
            else:
                stratum += np.isin(block.cluster, block.cluster[block.labelled])
        return Units.of(self._sort_keys(), stratum, block.cluster)

    def _sort_keys(self) -> list[Floats]:
        block = self.block
        keys = [] if block.weight is None else [block.weight]
        if block.gold is not None:
            labels = [block.gold.values[name] for name in self.sample.measured]
            for values in labels if block.gold.weight is None else [block.gold.weight, *labels]:
                keys.append(np.zeros(len(block)))
                keys[-1][block.labelled] = values
        return [*keys, *reversed(list(block.values.values()))]
