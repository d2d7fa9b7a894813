"""Any statistic of the user's."""

from calibrant.study.base import Base


class Resampling(Base):
    pass
