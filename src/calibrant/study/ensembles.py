"""Many instruments at once."""

from calibrant.study.base import Base


class Ensembles(Base):
    pass
