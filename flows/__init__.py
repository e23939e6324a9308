"""What starts work: the Prefect flows and the command line."""

from . import privacy

privacy.apply()  # here, so that it comes before every module that imports Prefect
