"""Evaluating an instrument."""

from calibrant.study.base import Base


class Evaluation(Base):
    pass
