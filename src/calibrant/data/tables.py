"""Turn whatever the user calls a table into a Source."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data.source import Chunk, Source
from calibrant.errors import CalibrantError
from calibrant.words import count, listing


def as_source(data: Any) -> Source:
    """Wrap a path, a pandas, Polars, Arrow or Dask table, or a dict of columns."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        from calibrant.data.files import open_file

        return open_file(data)
    if isinstance(data, pd.DataFrame):
        return Columns({name: data.iloc[:, j] for j, name in enumerate(column_names(data.columns))})
    if isinstance(data, Mapping):
        return Columns(dict(zip(column_names(data), data.values(), strict=True)))
    import narwhals as nw

    frame = nw.from_native(data)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return Columns({name: frame[name].to_numpy() for name in frame.columns})


def column_names(labels: Iterable[object]) -> list[str]:
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        repeated = [name for name, times in Counter(names).items() if times > 1]
        raise CalibrantError(f"More than one column is called {listing(repeated)}. Rename them.")
    return names


class Columns(Source):
    def __init__(self, columns: Mapping[str, Any]) -> None:
        self.names = list(columns)
        self._columns = {
            name: pd.Series(
                np.array(values) if isinstance(values, np.ndarray) else values, name=name
            ).reset_index(drop=True)
            for name, values in columns.items()
        }
        lengths = {name: len(column) for name, column in self._columns.items()}
        if not any(lengths.values()):
            raise CalibrantError("The table has no rows.")
        first = self.names[0]
        for name, length in lengths.items():
            if length != lengths[first]:
                raise CalibrantError(
                    f"Column '{name}' has {count(length, 'value')}, but '{first}' has {lengths[first]:,}."
                )

    def load(self, names: Sequence[str]) -> Chunk:
        self.require(names)
        return Chunk({name: self._columns[name] for name in names})
