"""The one exception that calibrant raises on purpose."""


class CalibrantError(ValueError):
    """A refusal. The message names the column, row, group or cell, and what to do about it."""

    __module__ = "calibrant"
