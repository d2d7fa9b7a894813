"""The verb `ensemble`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from calibrant.cli.declaring import declarations
from calibrant.cli.options import Common, File
from calibrant.cli.running import declared, opened, protect, show
from calibrant.data.measured import as_names, columns_of
from calibrant.data.patterns import expand, split_commas
from calibrant.errors import CalibrantError


def ensemble(
    file: File,
    /,
    *members: str,
    outcome: str | None = None,
    groups: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    band: tuple[float, float] | None = None,
    confidence_level: float = 0.95,
    n_resamples: int | None = None,
    rng: int | None = None,
    common: Common = Common(),
) -> None:
    """Do many models err alike, and what does averaging them gain?

    Parameters
    ----------
    file
        The table; `-` is standard input.
    members
        The score columns, by name or by a quoted pattern such as `'judge_*'`.
    outcome
        A column to correlate each member with.
    groups
        Families of members, as pieces of their names: `vgg,resnet`.
    band
        The lowest and highest q of the members to keep: `0.575 0.625`.
    confidence_level
        The level of the intervals.
    n_resamples
        The Monte Carlo draws of uniform points; by default 9999.
    rng
        The seed of those draws.
    """
    if common.keeping.check:
        raise CalibrantError("--check tries a corrected interval. Use it with correlate --also.")
    if not members:
        raise CalibrantError("Name the score columns after the file, or a pattern like 'judge_*'.")
    protect(file, common)
    with opened(file, common.reading) as source:
        columns = split_commas(members, source.names)
        measured = {m.column: m for m in declarations(common.measuring, columns[0], source.names)}
        own = measured.pop(columns[0], None)
        if own is None or own.gold is None:
            raise CalibrantError("Name the column of human labels with --gold.")
        if own.also:
            raise CalibrantError("--also has no effect here. List those columns as members.")
        for name in measured.keys() - {outcome}:
            raise CalibrantError(f"'{name}' is not the outcome. Give all members one bare --gold.")
        taken = [*columns_of(own)[1:], *as_names(outcome), *as_names(common.measuring.cluster)]
        result = declared(source, expand(columns, source.names, taken)[0], common).ensemble(
            columns,
            gold=own.gold,
            outcome=outcome,
            groups=None if groups is None else split_commas(groups),
            band=band,
            confidence_level=confidence_level,
            n_resamples=n_resamples,
            rng=rng,
        )
    show(result, common.output, source=None if file == "-" else Path(file).name)


VERBS = (ensemble,)
