"""Comparing groups, and regression."""

from calibrant.study.base import Base


class Comparisons(Base):
    pass
