"""A report that comes with the rating log behind it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow
from numpy.typing import NDArray
from pyarrow import parquet
from pydantic import PrivateAttr

from proxygap.report.record import Report

LOG_NAME = "ratings.parquet"

Ratings = Mapping[str, NDArray[Any]]
"""Columns with one entry for each rating, under the names that `gap` knows. NaN is a blank."""


class RatedReport(Report):
    _ratings: Ratings = PrivateAttr()

    @classmethod
    def of(cls, report: Report, ratings: Ratings) -> "RatedReport":
        rated = cls(**dict(report))
        rated._trace, rated._ratings = report.trace, ratings
        return rated

    @property
    def ratings(self) -> Ratings:
        """The log, as `proxygap.gap` takes it."""
        return self._ratings

    def attachments(self) -> dict[str, Callable[[Path], None]]:
        table = pyarrow.table({name: pyarrow.array(cells, from_pandas=True) for name, cells in self.ratings.items()})
        return super().attachments() | {LOG_NAME: partial(parquet.write_table, table)}
