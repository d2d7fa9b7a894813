"""Tables in files, as people save them."""

from typing import Any

import pandas as pd

from calibrant.data.source import Source


def read(
    path: Any,
    *,
    sheet: Any = None,
    separator: Any = None,
    decimal: Any = None,
    header: Any = None,
    encoding: Any = None,
    missing: Any = None,
) -> pd.DataFrame:
    """Read a table as the command line reads it."""
    return pd.read_csv(path, sep=separator or ",", decimal=decimal or ".", encoding=encoding)


def open_file(path: Any, **options: Any) -> Source:
    from pathlib import Path

    from calibrant.data.tables import as_source

    source = as_source(read(path, **options))
    source.path = Path(path)
    return source
