"""The F test of each term of a design, from the means of its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from calibrant.analyses.estimands.cell_sums import no_spread
from calibrant.analyses.infer import JointTest
from calibrant.analyses.wording import df_text
from calibrant.core.arrays import Floats
from calibrant.core.estimands import factorial
from calibrant.core.estimands.means import Means
from calibrant.core.inference import ftests
from calibrant.core.inference.estimate import Estimate
from calibrant.core.inference.ftests import FTest, Sphericity
from calibrant.core.inference.joint import joint_test
from calibrant.data.groups import Factors
from calibrant.errors import CalibrantError
from calibrant.words import listing, p_equals

MODEL = "(model)"


@dataclass(frozen=True)
class Effect:
    """One term's test. Sums of squares are in units of `scale` squared."""

    term: str
    test: FTest
    partial_eta_squared: float
    sum_sq: float | None = None
    sum_sq_error: float | None = None
    scale: float = 1.0
    sizes: dict[str, float] = field(default_factory=dict)
    """Further effect sizes."""
    multivariate: dict[str, tuple[float, FTest]] = field(default_factory=dict)
    sphericity: Sphericity | None = None
    contrast: Floats | None = None
    """Of the means of all outcomes, where the test is one of them."""

    @property
    def joint(self) -> JointTest:
        return JointTest(self.term, self.test, self.contrast)


def term_name(factors: Factors, term: factorial.Term) -> str:
    return ":".join(factors.names[factor] for factor in term)


def f_text(test: FTest) -> str:
    """``F(3, 28) = 3.40, p = .033``."""
    df, df_error = df_text(test.df), df_text(test.df_error)
    value = f"{test.statistic:.2f}" if test.statistic < 1e6 else f"{test.statistic:.2e}"
    return f"F({df}, {df_error}) = {value}, {p_equals(test.p_value)}"


def effects(
    means: Means, factors: Factors, outcomes: Sequence[str], ss_type: int, *, assigned: bool = False
) -> list[Effect]:
    """The whole model, and then each term. With `assigned`, the cells' counts are estimates."""
    found = [whole_model(means, outcomes)]
    if len(factors.names) == 1:
        return [*found, replace(found[0], term=factors.names[0])]
    for term in factorial.terms(len(factors.names)):
        contrast, basis = factorial.hypothesis(factors.shape, term, means.counts, ss_type)
        weighed = basis if assigned and ss_type < 3 else None
        found.append(_effect(term_name(factors, term), means, contrast, outcomes, weighed))
    return found


def whole_model(means: Means, outcomes: Sequence[str]) -> Effect:
    """The test that all cells have the same mean."""
    return _effect(MODEL, means, factorial.contrasts(len(means.counts)).T, outcomes)


def require_distinct(error: Floats, df: float, outcomes: Sequence[str]) -> None:
    """Refuse outcomes of which one follows from the others, within cells."""
    if df < len(error):
        raise CalibrantError(
            f"A MANOVA of {listing(outcomes)} needs {len(error)} error degrees of freedom, and "
            f"has {df:.0f}. Use fewer outcomes, or more rows."
        )
    size = np.sqrt(np.maximum(np.diag(error), 0))
    if not size.all():
        raise CalibrantError(no_spread(outcomes[int(size.argmin())], ""))
    values, vectors = np.linalg.eigh(error / np.outer(size, size))
    if values[0] < 1e-12:
        tied = [
            name for name, part in zip(outcomes, vectors[:, 0], strict=True) if abs(part) > 1e-5
        ]
        raise CalibrantError(f"The outcomes {listing(tied)} are collinear. Leave one of them out.")


def _effect(
    name: str, means: Means, contrast: Floats, outcomes: Sequence[str], basis: Floats | None = None
) -> Effect:
    each = _of_each_outcome(means, contrast)
    robust = partial(_robust, name, means, contrast, basis)
    explained = factorial.explained(contrast, means.table, means.counts)
    if len(outcomes) > 1:
        require_distinct(means.error, means.df_error, outcomes)
        found = ftests.multivariate(explained, means.error, means.df_error)
        pillai, test = found["Pillai"]
        test, found = test if means.pooled else robust(), found if means.independent_rows else {}
        return Effect(name, test, pillai / min(explained.shape), multivariate=found, contrast=each)

    d, error = len(contrast), max(float(means.error[0, 0]), 0.0)
    sum_sq, total = float(explained[:, 0] @ explained[:, 0]), means.total
    noise = error / max(means.df_error, 1)
    test = ftests.f_test(sum_sq / d / noise, d, round(means.df_error)) if means.pooled else robust()
    if not (means.has_spread[0] or sum_sq > 1e-13):  # labels that are all alike
        sizes = {"eta_squared": 0.0, "omega_squared": 0.0}
        return Effect(name, test, 0.0, 0.0, 0.0, sizes=sizes, contrast=each)
    sizes = {"eta_squared": sum_sq / total, "omega_squared": (sum_sq - d * noise) / (total + noise)}
    return Effect(
        name, test, sum_sq / (sum_sq + error), sum_sq, error, means.scale[0], sizes, contrast=each
    )


def robust_test(name: str, contrasts: Estimate, *, independent_rows: bool) -> FTest:
    if (test := joint_test(contrasts, independent_rows=independent_rows)) is None:
        pool = ", or set equal_var=True" if independent_rows else ""
        raise CalibrantError(
            f"'{name}' has {len(contrasts.value)} degrees of freedom, and there are too few "
            "independent rows, clusters or labels with any spread to test so many at once. Use "
            f"fewer groups, or more of these{pool}."
        )
    return test


def _robust(name: str, means: Means, contrast: Floats, basis: Floats | None) -> FTest:
    contrasts = _contrasts(means, contrast, basis)
    return robust_test(name, contrasts, independent_rows=means.independent_rows)


def _of_each_outcome(means: Means, contrast: Floats) -> Floats:
    q = len(means.scale)
    return contrast if q == 1 else np.kron(np.eye(q), contrast).astype(float)


def _contrasts(means: Means, contrast: Floats, basis: Floats | None) -> Estimate:
    """These contrasts of each outcome. With a `basis`, they weigh the cells by estimated counts.

    A change in a cell's weight then acts as a change in its mean, by what the model leaves of it.
    """
    each = _of_each_outcome(means, contrast)
    if basis is None or means.with_shares is None:
        return means.relative.transform(each)
    root, share = np.sqrt(means.counts)[:, None], means.counts / means.counts.sum()
    weighted = means.table * root
    residual = (weighted - basis @ (basis.T @ weighted)) / root / share[:, None]
    drift = np.vstack([contrast * own for own in residual.T])
    value = np.append(means.table.T.ravel(), np.zeros(len(share)))
    return means.with_shares.restated(value).transform(np.hstack([each, drift]))
