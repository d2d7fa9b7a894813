"""Every pair of groups compared as one family, by max-T permutation or by the bootstrap."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrant.analyses import posthoc as analytic
from calibrant.analyses.adjust import CITATIONS, NAMES
from calibrant.analyses.cell_means import pools
from calibrant.analyses.options import Options
from calibrant.analyses.resampled.anova import permutation_tests
from calibrant.analyses.resampled.bootstrapping import Bootstrap
from calibrant.analyses.resampled.by_moments import widened
from calibrant.analyses.resampled.designs import (
    Layout,
    averaged,
    group_bootstrap,
    refuse_pooling,
    resampled_means,
)
from calibrant.analyses.resampled.permuting import Permutation, require_unmeasured
from calibrant.core.adjust import adjusted
from calibrant.core.arrays import Floats, Ints
from calibrant.core.resampling import joint
from calibrant.core.resampling.bootstrap import Replicates
from calibrant.core.resampling.groups import max_t
from calibrant.core.resampling.intervals import require_resamples
from calibrant.core.resampling.running import require_room
from calibrant.data.groups import Factors, Groups
from calibrant.data.measured import as_names
from calibrant.data.subjects import Repeated
from calibrant.data.table import Table
from calibrant.result import About, Result, Row, about
from calibrant.words import count, listing

_WESTFALL_YOUNG = (
    "Westfall, P. H., & Young, S. S. (1993). Resampling-based multiple testing: Examples and "
    "methods for p-value adjustment. Wiley."
)


def posthoc(
    table: Table,
    x: str,
    by: str | Sequence[str],
    subject: str | None,
    adjust: str,
    equal_var: bool | None,
    options: Options,
) -> Result:
    design = analytic.posthoc_design(table, x, by, subject)
    groups = averaged(design)
    if options.method == "bootstrap":
        refuse_pooling(equal_var)
        equal_var = False
    else:
        require_unmeasured(groups.prepared)
    level = Options(confidence_level=options.confidence_level)
    base = analytic.posthoc(table, x, by, subject, adjust, equal_var, level)
    # Tukey's and Games and Howell's methods both refer each t to the largest of them all.
    family = adjust if adjust in ("bonferroni", "holm") else None
    name = NAMES[family] if family else "the largest t in each resample (max-T)"
    described = replace(
        about(base),
        methods=f"The mean of '{x}' was compared between all pairs of groups of "
        f"{listing(as_names(by))}, and the p-values were adjusted by {name}.",
        citations=(CITATIONS[family] if family else _WESTFALL_YOUNG,),
    )
    pairs = _pairs(groups.factors, as_names(by))
    require_room(options.resamples, len(pairs[0]))
    if options.method == "bootstrap":
        return _bootstrapped(base, groups, pairs, family, options, described)
    pooled = pools(groups, equal_var, default=not adjust.startswith("games"))
    return _permuted(base, design, pairs, family, pooled, options, described)


def _pairs(factors: Factors, names: Sequence[str]) -> tuple[Ints, Ints]:
    """The two cells of each term, whose order follows the factors as the user named them."""
    axes = [factors.names.index(name) for name in names]
    order = np.arange(factors.size).reshape(factors.shape).transpose(axes).ravel()
    first, second = np.triu_indices(len(order), 1)
    return order[first], order[second]


def _permuted(
    base: Result,
    design: Groups | Repeated,
    pairs: tuple[Ints, Ints],
    family: str | None,
    pooled: bool,
    options: Options,
    described: About,
) -> Result:
    groups = averaged(design)
    run, layout = Permutation(groups.prepared, options, judges=True), Layout.of(groups)
    with run.job(1 if layout.nested else len(pairs[0])) as job:
        tests = layout.pairwise(*pairs, job, pooled=pooled)
    t = layout.t_name(pooled)
    sizes = [replace(test, observed=abs(test.observed), null=np.abs(test.null)) for test in tests]
    if family and not tests[0].exact:
        require_resamples(options.resamples, 1 - options.alpha / len(tests), "greater")
    p = np.array(
        [
            run.p_value(test, f"{'' if family else 'largest '}|t|, against {row.term}", "greater")
            for test, row in zip(sizes if family else max_t(tests), base.rows, strict=True)
        ]
    )
    raw = p if family else [test.p_value("greater") for test in sizes]
    equal_var = None if isinstance(design, Repeated) or groups.robust else pooled
    gate = permutation_tests(run, design, equal_var, None)[0][0].p_value("greater")
    rows = [
        Row(
            term=row.term,
            estimate=row.estimate,
            statistic=test.observed,
            p_value=own,
            p_unadjusted=alone,
            n=row.n,
            supported=gate <= options.alpha,
        )
        for row, test, own, alone in zip(
            base.rows, tests, adjusted(p, family) if family else p, raw, strict=True
        )
    ]
    run.notes += [note for note in base.notes if "Holm" not in note]
    described = replace(
        described, charts=described.charts[1:], symbols={row.term: "t" for row in rows}
    )
    how = f"{layout.how}, and took {t} of each pair"
    return run.result(rows, _verdict(rows, options.alpha), described, how)


def _bootstrapped(
    base: Result,
    groups: Groups,
    pairs: tuple[Ints, Ints],
    family: str | None,
    options: Options,
    described: About,
) -> Result:
    boot, rows = group_bootstrap(groups, options), []
    boot.failure, boot.widened = "had an empty group", True
    for basis, means in resampled_means(boot, groups).items():
        if own := [row for row in base.rows if row.basis == basis]:
            found = means.map(lambda cells: cells[:, pairs[0]] - cells[:, pairs[1]])
            rows += _family(boot, found, own, family)
    order = {row.term: position for position, row in enumerate(base.rows)}
    rows.sort(key=lambda row: order[row.term])
    boot.notes += base.notes
    boot.methods.append(
        "Intervals hold simultaneously, and the resamples were widened as Student's t is for each "
        "pair's degrees of freedom."
    )
    best = [row for row in rows if row.basis == rows[0].basis]
    return boot.result(rows, _verdict(best, options.alpha), described)


def _family(boot: Bootstrap, found: Replicates, base: list[Row], family: str | None) -> list[Row]:
    """One basis's rows, each with the interval at the level that makes all hold at once."""
    basis, m, alpha = base[0].basis, len(base), boot.options.alpha
    known = np.isfinite(found.resampled).all(axis=1)
    if not boot.usable(known, "differences", reported=basis in ("corrected", "observed")):
        return []
    least: Floats = np.sort(joint.least_p(found.resampled[known]))
    each = alpha / m
    if not family:
        each = min(max(least[max(int(alpha * (len(least) + 1)) - 1, 0)], each), alpha)
    require_resamples(boot.options.resamples, 1 - each)
    errors, df = np.array([(row.std_error, row.df or np.inf) for row in base], float).T
    found = widened(replace(found, resampled=found.resampled[known]), errors, df)
    rows = [
        replace(own, supported=row.supported, n=row.n, n_gold=row.n_gold)
        for j, row in enumerate(base)
        for own in boot.rows(
            row.term, {basis: found}, j, label=f"difference {row.term}", null=0, level=1 - each
        )
    ]
    raw = np.array([1.0 if row.p_value is None else row.p_value for row in rows])
    share = (np.searchsorted(least, raw) + 1) / (len(least) + 1)
    p = adjusted(raw, family) if family else np.clip(share, raw, np.minimum(m * raw, 1))
    return [
        replace(row, p_value=own, p_unadjusted=row.p_value)
        for row, own in zip(rows, p, strict=True)
    ]


def _verdict(rows: Sequence[Row], alpha: float) -> str:
    corrected = "corrected " * (rows[0].basis == "corrected")
    if rows[0].supported is False:
        return f"The {corrected}F test of all the groups fails, so no difference is supported."
    differ = [row.term for row in rows if (row.p_value or 0) <= alpha]
    which = f": {listing(differ, most=6)}" if 0 < len(differ) < len(rows) else ""
    return (
        f"With {corrected}p-values adjusted for the whole family, {len(differ):,} of "
        f"{count(len(rows), 'pair')} {'differs' if len(differ) == 1 else 'differ'}{which}."
    )
