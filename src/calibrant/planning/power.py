"""The power of a test, or the effect or the sample that gives one."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from scipy import special

from calibrant.analyses.options import choose
from calibrant.arguments import checked
from calibrant.core.limits import MAX_LEVELS, MIN_LABELLED_UNITS, MIN_LABELS_PER_GROUP
from calibrant.core.planning import power as core
from calibrant.core.planning.budget import MOST_ROWS
from calibrant.core.planning.precision import PlannedStudy
from calibrant.core.solving import first_real, first_whole, first_within
from calibrant.errors import CalibrantError
from calibrant.planning.quantities import quantity, whole

_KINDS = {
    "one-sample": "mean",
    "two-sample": "difference",
    "paired": "paired",
    "correlation": "correlation",
    "anova": "difference",
}
DESIGNS = tuple(_KINDS)


@checked
def power(
    *,
    effect: float | None = None,
    n: int | None = None,
    power: float | None = None,
    alpha: float = 0.05,
    design: str = "two-sample",
    groups: int | None = None,
    q: float = 1.0,
    n_gold: int | None = None,
    alternative: str = "two-sided",
) -> Any:
    """Solve for the one of `effect`, `n` and `power` that is left out, and return that number.

    Parameters
    ----------
    effect
        The true effect, in the gold labels: Cohen's d (of the differences, if paired), the
        correlation, or Cohen's f for an ANOVA.
    n
        The participants in each group, or the pairs. It is solved for as the smallest whole
        number, at least 2 (3 for a correlation), that reaches the power.
    power
        The chance of a significant result.
    alpha, alternative
        The level of the test, and ``"two-sided"``, ``"less"`` or ``"greater"``.
    design
        ``"one-sample"``, ``"two-sample"``, ``"paired"``, ``"correlation"`` or ``"anova"``.
    groups
        The number of groups in an ANOVA.
    q
        The correlation of score and gold within a group, or of their paired differences. By
        itself it gives the power of the naive test, which holds only if the errors are unrelated
        to the groups or the outcome.
    n_gold
        The labelled rows in each group. With it the power is that of the corrected test, which is
        the one that a `Study` reports.

    Examples
    --------
    >>> import calibrant as cb
    >>> cb.power(effect=0.5, power=0.8)
    64
    """
    test = Test.checked(design, groups, alpha, q, n_gold, alternative)
    solved = test.solve(effect, n, power)
    return solved[[effect, n, power].index(None)]


@dataclass(frozen=True)
class Test:
    """A test in a study to come."""

    design: str
    groups: int
    alpha: float
    q: float
    n_gold: int | None
    alternative: str = "two-sided"

    @classmethod
    def checked(
        cls, design: str, groups: Any, alpha: Any, q: Any, n_gold: Any, alternative: str
    ) -> "Test":
        choose("design", design, DESIGNS)
        choose("alternative", alternative, ("two-sided", "less", "greater"))
        if design == "anova":
            if groups is None:
                raise CalibrantError("An ANOVA needs groups, the number of groups, such as 3.")
            groups = whole("groups", groups, 2, MAX_LEVELS)
            if alternative != "two-sided":
                raise CalibrantError("alternative has no effect on an ANOVA. Leave it out.")
        elif groups is not None:
            raise CalibrantError(f"groups has no effect on a {design} test. Set design to 'anova'.")
        else:
            groups = 2 if design == "two-sample" else 1
        alpha = quantity("alpha", alpha, 1e-100, 1 if alternative == "two-sided" else 0.5, "[)")
        q = quantity("q", q, 0, 1, "(]" if n_gold is None else "[]")
        if n_gold is not None:
            n_gold = whole("n_gold", n_gold, 1)
            fewest = max(MIN_LABELS_PER_GROUP, math.ceil(MIN_LABELLED_UNITS / groups))
            if n_gold < fewest:
                each = " in each group" if groups > 1 else ""
                raise CalibrantError(
                    f"n_gold is {n_gold}, but a correction needs at least {fewest} labels{each}."
                )
        return cls(design, groups, alpha, q, n_gold, alternative)

    @property
    def fewest(self) -> int:
        return 3 if self.design == "correlation" else 2

    def solve(self, effect: Any, n: Any, power: Any) -> tuple[float, Any, float]:
        """The effect, n and the power, of which one is None."""
        if sum(value is None for value in (effect, n, power)) != 1:
            raise CalibrantError("Give two of effect, n and power; the third is solved for.")
        if effect is not None:
            limit = 1 if self.design == "correlation" else math.inf
            effect = quantity(
                "effect", effect, 0 if self.design == "anova" else -limit, limit, "[]"
            )
        if n is not None:
            n = quantity("n", n, self.fewest, MOST_ROWS, "[]")
            if self.n_gold is not None and self.n_gold > n:
                raise CalibrantError(
                    f"n_gold is {self.n_gold:,}, but there are only n = {n:,.0f} rows to label. "
                    "Both count one group."
                )
        if power is None:
            return effect, n, self.power(effect, n)
        power = quantity("power", power, 0, 1, "()")
        if n is None:
            return effect, self._sample(effect, power), power
        return self._effect(n, power), n, power

    def power(self, effect: float, n: float) -> float:
        effect = math.copysign(min(abs(effect), 1e100), effect)
        if self.design == "correlation" and not self._corrects(n):
            seen = effect if self.n_gold else effect * self.q
            return core.correlation_power(seen, n, self.alpha, self.alternative)
        shift, df, caution = self.signal(effect, n)
        if self.design == "anova":
            reach = core.f_critical(self.alpha, self.groups - 1, df) * caution**2
            return float(core.f_power(shift**2, self.groups - 1, df, reach))
        reach = core.t_critical(self.alpha, df, self.alternative) * caution
        return float(core.t_power(shift, df, reach, self.alternative))

    def signal(self, effect: float, n: float) -> tuple[float, float, float]:
        """The effect in standard errors, the test's df, and how far it overstates the error."""
        k, correlation = self.groups, self.design == "correlation"
        seen = effect if self.n_gold else effect * self.q
        if correlation:
            seen = math.atanh(max(min(seen, 1 - 1e-16), -1 + 1e-16))
        size = seen * {"two-sample": math.sqrt(0.5), "anova": math.sqrt(k)}.get(self.design, 1.0)
        if not self._corrects(n):
            if correlation:
                return size * math.sqrt(max(n - 3, 1)), n - 2, 1.0
            return size * math.sqrt(n), k * (n - 1), 1.0
        return self._corrected(size, effect, n)

    def _corrected(self, size: float, effect: float, n: float) -> tuple[float, float, float]:
        """An ANOVA has the caution of the difference between two of its groups."""
        k, m = self.groups, float(self.n_gold or n)
        r = min(abs(effect), 1 - 1e-12) if self.design == "correlation" else 0.0
        study = PlannedStudy(kind=_KINDS[self.design], q=self.q, r=r, groups=k)
        error, df = study.error(k * n, k * m), study.df(k * n, k * m)
        beyond = self.alpha / (2 if self.alternative == "two-sided" else 1)
        caution = study.threshold(k * n, k * m, beyond) / core.t_critical(2 * beyond, df)
        return size / error * math.sqrt(min(k, 2)), df, caution

    def _corrects(self, n: float) -> bool:
        """Whether some rows lack a label. Where none does, the test is the classical one."""
        return self.n_gold is not None and self.n_gold < n

    def _sample(self, effect: float, power: float) -> int:
        def error(chance: float) -> float:
            """About the standard error, as a part of the effect, that gives this power."""
            shift = special.ndtri(chance) - special.ndtri(min(self.alpha, power) / 2)
            return 1 / float(shift) if shift > 0 else math.inf

        if self.power(effect, self.fewest) >= power:
            return self.fewest
        first = partial(first_within, lambda n: error(self.power(effect, n)), error(power))
        found = first(self.fewest + 1, min(self.n_gold or MOST_ROWS, MOST_ROWS))
        if found is None and self.n_gold:
            found = first(self.n_gold + 1, MOST_ROWS)
        if found is not None:
            return found
        best = max(self.power(effect, n) for n in (self.fewest, self.n_gold or 3, MOST_ROWS))
        remedy = "Check the effect and its sign."
        labels = first_whole(
            lambda m: replace(self, n_gold=m).power(effect, MOST_ROWS) >= power,
            self.n_gold or MOST_ROWS + 1,
            MOST_ROWS,
        )
        if labels is not None:
            remedy = f"It takes at least n_gold = {labels:,}, or a better model."
        raise CalibrantError(
            f"A power of {power:g} cannot be reached with any n: the best is {best:.3f}. {remedy}"
        )

    def _effect(self, n: float, power: float) -> float:
        if power <= self.alpha:
            raise CalibrantError(
                f"A power of {power:g} needs no effect at all, as alpha is {self.alpha:g}. Ask for "
                "more power than alpha."
            )
        sign, most = -1 if self.alternative == "less" else 1, 1.0
        if self.design != "correlation":
            most = 1e100
        found = first_real(lambda size: self.power(sign * size, n) >= power, 1e-14, most)
        if found is None:
            raise CalibrantError(
                f"A power of {power:g} cannot be reached with n = {n:,.0f} by any effect: the best "
                f"is {self.power(sign * most, n):.3f}. It takes more rows, or a better model."
            )
        return sign * found
