"""Notes for the kinds of data on which intervals are known to cover less than they claim."""

import numpy as np

from calibrant.core.arrays import Floats, centre_and_scale
from calibrant.core.shares import is_binary

_FEWEST_OF_A_CLASS = 5


def skew_notes(name: str, labels: Floats) -> list[str]:
    """A note where the labels are too skewed for their number, by Cochran's rule of 25 g²."""
    centre, scale = centre_and_scale(labels)
    deviations = (labels - centre) / scale
    variance = np.mean(deviations**2)
    skewness = np.mean(deviations**3) / variance**1.5 if variance > 0 else 0.0
    if abs(skewness) < 1.25 or len(labels) > 25 * skewness**2:
        return []
    return [
        f"The labels of '{name}' are very skewed (skewness {skewness:.1f}). With so few, a 95% "
        "interval may cover only about 90% of the time. Label more rows, or analyse a logarithm."
    ]


def label_notes(name: str, labels: Floats) -> list[str]:
    """A note where an effect rests on a handful of labels of a rare class, or on skewed labels."""
    if not is_binary(labels):
        return skew_notes(name, labels)
    rarer = int(min(labels.sum(), len(labels) - labels.sum()))
    if rarer >= _FEWEST_OF_A_CLASS:
        return []
    return [
        f"Only {rarer} of the {len(labels):,} labelled rows {'is' if rarer == 1 else 'are'} in "
        f"the rarer class of '{name}', so the interval may be too narrow. Label more rows, chosen "
        "toward that class with to_label."
    ]
