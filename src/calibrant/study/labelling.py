"""Choosing rows to label, taking the labels in, and checking the method on them."""

from calibrant.study.base import Base


class Labelling(Base):
    pass
