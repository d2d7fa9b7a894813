"""Turn whatever the user calls a table into a Source."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data.sources.base import Chunk, Source, nth_row
from calibrant.data.sources.provenance import Provenance
from calibrant.errors import CalibrantError
from calibrant.words import count, listing

_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def as_source(data: Any) -> Source:
    """Wrap a path, a pandas, Polars, Arrow or Dask table, or a dict of columns.

    Editing `data` afterwards does not change what the source holds.
    """
    if isinstance(data, Source):
        return data
    if isinstance(data, pd.DataFrame):
        return _from_pandas(data)
    if isinstance(data, Mapping):
        return _from_columns(data)
    if isinstance(data, str | os.PathLike | list | tuple):
        from calibrant.data.sources.reading import open_file

        return open_file(data)
    if hasattr(data, "to_delayed") and hasattr(data, "columns"):
        from calibrant.data.sources.dask import DaskTable

        return DaskTable(data, _names(data.columns))
    return _from_other(data)


@contextmanager
def on_cluster(source: Source, address: str) -> Iterator[Source]:
    """Yield the same table, with its passes run on the Dask cluster at `address`."""
    from calibrant.data.sources.dask import connected, distributed

    with connected(address) as client:
        yield distributed(source, client)


class InMemory(Source):
    """A table that becomes pandas columns one at a time, as they are asked for."""

    index: pd.Index | None = None
    """The row labels of a pandas table, unless they became columns."""

    def __init__(
        self,
        names: list[str],
        column: Callable[[int], pd.Series],
        provenance: Provenance | None = None,
    ) -> None:
        self.names = names
        self._column = column
        self._provenance = provenance
        self._loaded: dict[str, pd.Series] = {}

    def load(self, names: Sequence[str]) -> Chunk:
        for name in names:
            if name not in self._loaded:
                self.require([name])
                self._loaded[name] = self._column(self.names.index(name))
        columns = {name: self._loaded[name] for name in names}
        return self._provenance.restore(columns) if self._provenance else Chunk(columns, nth_row)

    def notes(self, names: Sequence[str]) -> list[str]:
        return self._provenance.notes(names) if self._provenance else []


def _names(labels: Iterable[object]) -> list[str]:
    names = [str(label) for label in labels]
    if not names:
        raise CalibrantError("The table has no columns.")
    if len(set(names)) < len(names):
        repeated = [name for name, times in Counter(names).items() if times > 1]
        raise CalibrantError(
            f"More than one column is called {listing(repeated)}. Give each its own name."
        )
    return names


def _require_rows(rows: int) -> None:
    if not rows:
        raise CalibrantError("The table has no rows.")


def _from_pandas(data: pd.DataFrame) -> Source:
    provenance = Provenance.of(data)
    frame = data.copy(deep=not _COPY_ON_WRITE)
    frame.attrs = {}
    index = frame.index
    named = [name for name in index.names if name is not None and name not in frame.columns]
    labels = frame.columns.tolist()
    names = _names(labels + named)
    _require_rows(len(frame))
    if not index.identical(rows := pd.RangeIndex(len(frame))):
        frame.index = rows

    def column(position: int) -> pd.Series:
        if position < len(labels):
            return _unpacked(frame[labels[position]])
        return pd.Series(index.get_level_values(named[position - len(labels)]))

    source = InMemory(names, column, provenance)
    source.index = None if named else index
    source.implied_cluster = provenance.cluster if provenance else None
    return source


def _unpacked(column: pd.Series) -> pd.Series:
    """pandas' wrapper of an Arrow dictionary, date or duration as pandas' own type."""
    if isinstance(column.dtype, pd.ArrowDtype):
        import pyarrow as pa

        kind = column.dtype.pyarrow_dtype
        if pa.types.is_dictionary(kind) or column.dtype.kind in "mM":
            return pa.array(column).to_pandas(date_as_object=False).rename(column.name)
    return column


def _from_columns(data: Mapping[Any, Any]) -> Source:
    names = _names(data)
    given = _aligned(dict(zip(names, data.values(), strict=True)))
    columns = [_snapshot(name, values) for name, values in given.items()]
    for name, values in zip(names, columns, strict=True):
        if len(values) != len(columns[0]):
            raise CalibrantError(
                f"Column '{name}' has {count(len(values), 'value')}, but '{names[0]}' has "
                f"{len(columns[0]):,}. Give each column one value per row, with None or NaN "
                "where it is missing."
            )
    _require_rows(len(columns[0]))
    rows = pd.RangeIndex(len(columns[0]))
    return InMemory(names, lambda j: pd.Series(columns[j], index=rows, name=names[j], copy=False))


def _aligned(columns: dict[str, Any]) -> dict[str, Any]:
    """Series are matched by their index, as in pandas."""
    series = {name: one for name, one in columns.items() if isinstance(one, pd.Series)}
    indexes = [one.index for one in series.values()]
    if all(index.equals(indexes[0]) for index in indexes):
        return columns
    if len(series) < len(columns) or not all(index.is_unique for index in indexes):
        raise CalibrantError(
            f"The Series {listing(series)} differ in their index, so it is not clear which rows "
            "belong together. Give every column as a Series with a unique index, or use "
            "to_numpy() to match them by position."
        )
    rows = indexes[0].append(indexes[1:]).unique()
    # As floats, long identifiers would be rounded.
    return {
        name: (one.convert_dtypes() if one.dtype.kind in "biu" else one).reindex(rows)
        for name, one in series.items()
    }


def _snapshot(name: str, values: Any) -> Any:
    """One column of a dict, out of reach of the user's later edits."""
    if isinstance(values, np.ndarray):
        if values.ndim != 1:
            raise CalibrantError(
                f"Column '{name}' has the shape {values.shape}. Give one value per row."
            )
        if isinstance(values, np.memmap) and not values.flags.writeable:
            return np.asarray(values)
        if values.dtype.kind == "S":
            return np.char.decode(values, "utf-8", "replace")
        return values.astype(values.dtype.newbyteorder("="))
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _unpacked(pd.Series(values)).array.copy()
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        import pyarrow as pa

        if hasattr(values, "to_arrow"):
            return _from_other(values.to_frame(name)).load([name])[name].array
        return _from_other(pa.table({name: pa.chunked_array(values)})).load([name])[name].array
    if hasattr(values, "__array__") and not np.isscalar(values):
        return _snapshot(name, np.asarray(values))
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise CalibrantError(
            f"Column '{name}' must be a list or an array with one value per row, "
            f"not a {type(values).__name__}."
        )
    return _listed(list(values))


def _listed(values: list[Any]) -> Any:
    """pandas would round long identifiers to floats, if any were missing."""
    long = any(type(value) is int and abs(value) >= 2**53 for value in values)
    return np.array(values, dtype=object) if long else values


def _from_other(data: Any) -> Source:
    import narwhals as nw

    if hasattr(data, "column_names"):
        _names(data.column_names)  # Arrow allows a name twice
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise CalibrantError(
            "The data must be a path, a pandas, Polars, Arrow or Dask table, or a dict of "
            f"columns, not a {type(data).__name__}."
        )
    table = frame.clone()
    names = _names(table.columns)
    _require_rows(len(table))
    return InMemory(names, lambda j: _to_pandas(table[table.columns[j]]))


def _to_pandas(column: Any) -> pd.Series:
    """A narwhals column, with its categories in order and its identifiers exact."""
    import narwhals as nw

    if column.null_count() and (column.dtype.is_integer() or column.dtype == nw.Boolean):
        # NumPy would round long identifiers to floats.
        filled = column.fill_null(False if column.dtype == nw.Boolean else 0).to_numpy()
        return pd.Series(pd.array(filled), name=column.name).mask(column.is_null().to_numpy())
    if column.dtype == nw.Enum:
        kind = pd.CategoricalDtype(list(column.dtype.categories), ordered=True)
        return pd.Series(column.cast(nw.String).to_numpy(), name=column.name).astype(kind)
    if column.dtype == nw.Categorical and column.implementation.is_polars():
        return pd.Series(column.cast(nw.String).to_numpy(), name=column.name).astype("category")
    if column.dtype in (nw.Categorical, nw.Decimal) or column.dtype.is_temporal():
        return column.to_arrow().to_pandas(date_as_object=False).rename(column.name)
    if column.dtype.is_nested():
        return pd.Series(column.to_list(), name=column.name, dtype=object)
    return pd.Series(column.to_numpy(), name=column.name, copy=False)
