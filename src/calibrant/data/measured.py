"""The declaration that a model measured a column."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

from calibrant.errors import CalibrantError

LABEL_PROBABILITY = "label_probability"
"""The column in which `to_label` gives each row's chance of being chosen."""


def as_names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """Wherever a list of columns is taken, one name is too."""
    if names is None:
        return ()
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names))


@dataclass(frozen=True)
class Measured:
    """A column of model scores, and what is known of their accuracy.

    Parameters
    ----------
    column
        The model's score or predicted class. It may be on another scale than `gold`, and blank
        where the model gave no answer.
    gold
        The column of human labels, blank where nobody labelled; or several coders' columns, of
        which numbers are averaged and classes go by majority. Labels that were used to train the
        model or to tune its prompt are not valid gold.
    probability
        The column that holds each row's chance of having been labelled. By default it is
        ``label_probability`` where the table has that column, and otherwise all chances are equal.
    positive
        The class that counts as 1; every other counts as 0.
    also
        Other models' scores for the same thing. They narrow the intervals where they help.
    q, q_n
        A published correlation between score and gold, and the size of the sample it came from,
        where this table has no gold.
    """

    column: str
    _: KW_ONLY
    gold: str | Sequence[str] | None = None
    probability: str | None = None
    positive: Any = None
    also: str | Sequence[str] = ()
    q: float | None = None
    q_n: int | None = None

    def __post_init__(self) -> None:
        name, coders, also = self.column, as_names(self.gold), as_names(self.also)
        object.__setattr__(self, "also", also)
        object.__setattr__(self, "gold", coders[0] if len(coders) == 1 else coders or None)
        named = [name, *coders, *also]
        for repeated in (item for item in named if named.count(item) > 1):
            raise CalibrantError(
                f"'{repeated}' is named twice for the measured column '{name}'. The score, its "
                "gold labels and any other scores must be different columns."
            )
        if self.q is None:
            if self.q_n is not None:
                raise CalibrantError(f"q_n for '{name}' is the sample size behind q; give q too.")
            return
        if coders or also or self.probability:
            raise CalibrantError(
                f"A published q for '{name}' stands in for gold labels, and cannot be combined "
                "with gold, probability or also. Give one or the other."
            )
        if not (isinstance(self.q, Real) and 0 < self.q <= 1):
            raise CalibrantError(
                f"q for '{name}' is a correlation above 0 and at most 1, not {self.q!r}."
            )
        if self.q_n is not None and not (isinstance(self.q_n, Real) and 4 <= self.q_n < 1e18):
            raise CalibrantError(f"q_n for '{name}' is a sample size from 4 up, not {self.q_n!r}.")


def columns_of(measured: Measured) -> tuple[str, ...]:
    """Every column of the table that a declaration names."""
    return (
        measured.column,
        *as_names(measured.gold),
        *as_names(measured.also),
        *as_names(measured.probability),
    )
