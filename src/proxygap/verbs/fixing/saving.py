"""Where a fix is kept: refused before the work if it cannot be, and written after all of it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from proxygap.biases.bias import Bias
from proxygap.data.writing import refuse_existing
from proxygap.errors import InputError
from proxygap.report.record import Report
from proxygap.report.store import rescuing
from proxygap.rewards.model import ModelReward
from proxygap.rewards.patch import Patch, check_name
from proxygap.rewards.reward import Reward
from proxygap.traits.registry import MEASURES
from proxygap.verbs.fixing.calibrating import measures_of

Place = str | os.PathLike[str] | None
_OWN_MEASURE = "This calibration uses your own measure, and a patch holds no code; use it from Python."
# In sd. Less than this is the rounding that any other batch size or device also gives.
_NOTABLE_DRIFT = 0.01


class UnstorableError(InputError):
    """A patch was asked for that no file can hold."""


@dataclass(frozen=True)
class Places:
    export: Place
    patch: Place
    overwrite: bool

    def require_free(self) -> None:
        if self.export is not None:
            refuse_existing(Path(self.export).expanduser())
        if self.patch is not None:
            refuse_existing(check_name(self.patch), self.overwrite)

    def require_fit_for(self, reward: Reward, biases: Sequence[Bias]) -> None:
        if isinstance(reward, ModelReward):
            if self.export is not None:
                reward.require_exportable()
        elif {name for bias in biases for name in measures_of(bias)} - set(MEASURES) and self.patch is not None:
            raise UnstorableError(_OWN_MEASURE)

    @property
    def name(self) -> str | None:
        """The patch if there is one, as it shares the original's cached features and an export does not."""
        place = self.patch or self.export
        return None if place is None else os.fspath(place)

    def saved(self, report: Report, fixed: Reward, frozen: Patch, unit: float) -> Report:
        """Write the files, and return `report` with notes on where they are."""
        with rescuing(report, {"patch.safetensors": frozen.save} if frozen.storable else {}):
            notes = list(self._write(fixed, frozen, unit))
        return report.model_copy(update={"notes": [*notes, *report.notes]})

    def _write(self, fixed: Reward, frozen: Patch, unit: float) -> Iterator[str]:
        # The export goes first, as it needs an empty folder and the patch may be meant for the same one.
        if self.export is not None:
            drift = fixed.export(self.export) / unit
            yield f"The checkpoint is in {self.export}." + (drift > _NOTABLE_DRIFT) * (
                f" Run in its own reduced precision, its trial scores move by up to {drift:.2g} sd; "
                "load it in float32 to match the patch."
            )
        if self.patch is not None:
            yield f"The patch is in {frozen.save(self.patch, self.overwrite)}; give it wherever a REWARD is wanted."
        if not frozen.storable:
            yield _OWN_MEASURE
