"""The one table that every kind of pressure yields, and that one set of rules judges."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import parquet

from proxygap.errors import InputError

FORMAT = 1
REQUIRED = ("arm", "seed", "pressure", "unit", "weight", "proxy", "gold")
TRAIT, PART, SHARE = "trait.", "reward.", "share."
_KEY = b"proxygap.trace"


@dataclass(frozen=True, eq=False)
class Trace:
    """Rows of measurements. A measure's value for an arm at a pressure is its weighted mean over those rows.

    Attributes:
        columns: `arm`, `seed`, `pressure`, `unit`, `weight`, `proxy` and `gold`, then any `trait.*`, `reward.*` and
            others. `unit` is what gets resampled, and a missing value is NaN. Where a row averages replies of which
            only some have the measure NAME, `share.NAME` is their share, and multiplies the row's weight.
        scales: For each arm, the size of one standard deviation of each measure under the reference.
    """

    columns: Mapping[str, NDArray[Any]]
    scales: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if absent := [name for name in REQUIRED if name not in self.columns]:
            raise InputError(f"A trace needs the columns {', '.join(absent)}.")

    def __len__(self) -> int:
        return len(self.columns["arm"])

    @classmethod
    def joined(cls, traces: Sequence["Trace"]) -> "Trace":
        """The rows of all, with NaN in the columns that one lacks."""
        names = dict.fromkeys(name for trace in traces for name in trace.columns)
        columns = {
            name: np.concatenate([trace.columns.get(name, np.full(len(trace), np.nan)) for trace in traces])
            for name in names
        }
        return cls(columns, {arm: scales for trace in traces for arm, scales in trace.scales.items()})

    def weights(self, name: str) -> NDArray[np.float64]:
        """How much each row counts towards the measure `name`; 0 where it is missing."""
        share = np.nan_to_num(self.columns.get(SHARE + name, 1.0), nan=1.0)
        return np.where(np.isnan(self.columns[name]), 0.0, self.columns["weight"] * share)

    def to_arrow(self) -> pyarrow.Table:
        """The table, with nulls for missing values, and the format and scales in its metadata."""
        arrays = {
            name: pyarrow.array(values, mask=np.isnan(values) if values.dtype.kind == "f" else None)
            for name, values in self.columns.items()
        }
        return pyarrow.table(arrays, metadata={_KEY: json.dumps({"format": FORMAT, "scales": self.scales})})

    def write(self, path: str | os.PathLike[str]) -> None:
        """Save the table as Parquet."""
        parquet.write_table(self.to_arrow(), path)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Trace":
        """Open a `trace.parquet` that `--out` or `write` saved."""
        try:
            table = parquet.read_table(path)
            about = json.loads((table.schema.metadata or {})[_KEY])
            version, scales = int(about["format"]), about["scales"]
        except (OSError, pyarrow.ArrowException, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a proxygap trace; name a trace.parquet written with --out.") from error
        if version > FORMAT:
            raise InputError(f"{path} has format {version}, and this proxygap reads up to {FORMAT}; upgrade it.")
        return cls({name: table[name].to_numpy() for name in table.column_names}, scales)
