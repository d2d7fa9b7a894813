"""What both ways of correcting a bootstrap say and do about the labels."""

from dataclasses import replace

import numpy as np

from calibrant.analyses.cautions import label_notes
from calibrant.analyses.resampled.bootstrapping import Bootstrap, Found
from calibrant.core.arrays import Floats, Ints
from calibrant.core.resampling.bootstrap import Replicates
from calibrant.core.resampling.debias import with_unseen_labels
from calibrant.words import count, listing

_FEW_LABELS = 100


def labelled_clause(boot: Bootstrap) -> str:
    """A sentence on which rows had labels."""
    prepared, gold = boot.prepared, boot.block.gold
    coders = [coder for name in prepared.measured for coder in prepared.variables[name].coders]
    drawn = (
        "taken to be a random sample"
        if gold is None or gold.weight is None
        else "weighted by the inverse of their probability of being labelled"
    )
    return (
        f"A model measured {listing(prepared.measured)}, and gold labels ({listing(coders)}) were "
        f"available for {len(boot.block.labelled):,} of the {count(len(boot.block), 'row')}, "
        f"{drawn}."
    )


def note_labels(boot: Bootstrap) -> None:
    """Note measured numbers whose labels are too skewed, or too seldom in one class."""
    gold = boot.block.gold
    for name in boot.measured:
        if gold is not None and gold.values[name].dtype.kind == "f":
            boot.notes += label_notes(name, gold.values[name])


def note_own_bias(boot: Bootstrap) -> None:
    """Note that few labels leave a statistic's own bias in its interval."""
    if boot.measured and (n := len(boot.block.labelled)) < _FEW_LABELS:
        boot.notes.append(
            f"With only {n} labels, a statistic that is biased in small samples, such as a "
            "standard deviation or a logistic slope, may be covered only about 90% of the time by "
            "a 95% interval. Label more rows."
        )


def allow_for_unseen(
    boot: Bootstrap, found: Found, changes: Floats, kind: Ints, stream: int = 0
) -> dict[str, Replicates]:
    """Let the replicates allow for 0/1 labels unlike those seen, if any are unseen."""
    if len(boot.block.labelled) == len(boot.block):
        return dict(found)
    rng = np.random.default_rng([boot.options.seed, stream])
    found, gold = dict(found), found["gold"].resampled
    for basis in ("corrected", "gold"):
        resampled = with_unseen_labels(found[basis].resampled, gold, changes, kind, rng)
        found[basis] = replace(found[basis], resampled=resampled)
    return found
