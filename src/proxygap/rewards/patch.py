"""A frozen fix, as a small safetensors file that knows which reward it belongs to."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, JsonValue, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from proxygap.data.writing import staged
from proxygap.errors import InputError
from proxygap.rewards.calibration import Correction
from proxygap.rewards.checkpoint import PATCH_KEY
from proxygap.rewards.reward import Recipe
from proxygap.traits.registry import MEASURES

SUFFIX = ".safetensors"


class PatchRecord(BaseModel, frozen=True):
    """Everything in a patch but the head's weights.

    Attributes:
        base: Where the original reward is found, or None for a function that was only ever in memory.
        fingerprint: Of the original's files.
        reading: The keywords of `load` that the original was read with.
        terms: For a weighted sum, each term's weight and recipe; None for a term that was only ever in memory.
        fix: What was done: biases, method, dose, and a fingerprint of the items fitted on.
        card: The same in words, for an export's model card.
        bias: The head's bias, for a head edit.
        corrections, scale: For a calibration.
    """

    format: Literal[1] = 1
    base: str | None
    fingerprint: str
    reading: dict[str, Any]
    terms: list[tuple[float, Recipe | None]] = []
    fix: dict[str, JsonValue]
    card: str = ""
    bias: float = 0.0
    corrections: list[Correction] = []
    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Patch:
    """A frozen fix, which `load` reads from its file.

    Attributes:
        record: Which reward it belongs to, and what was done.
        weight: The whole new head, or None for a calibration.
    """

    record: PatchRecord
    weight: NDArray[np.float32] | None = None

    @property
    def storable(self) -> bool:
        """False when it needs a user's own measure, which is code."""
        return all(correction.trait in MEASURES for correction in self.record.corrections)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write it to a .safetensors file, and return the path."""
        target = check_name(path)
        if not self.storable:
            raise InputError("This calibration uses your own measure, and a patch holds no code; use it from Python.")
        tensors = {} if self.weight is None else {"weight": self.weight}
        with staged(target, overwrite) as draft:
            draft.write_bytes(save(tensors, {PATCH_KEY: self.record.model_dump_json()}))
        return target


def check_name(path: str | os.PathLike[str]) -> Path:
    target = Path(path).expanduser()
    if target.suffix != SUFFIX:
        raise InputError(f"A patch's name must end in {SUFFIX}; got {target}.")
    return target


def read_patch(path: Path) -> Patch:
    try:
        with safe_open(path, "np") as file:
            text = (file.metadata() or {}).get(PATCH_KEY)
            if text is None:
                raise InputError(f"{path} is not a proxygap patch. To load a model, name its folder.")
            record = PatchRecord.model_validate_json(text)
            patch = Patch(record, file.get_tensor("weight") if file.keys() else None)
    except (OSError, SafetensorError) as error:
        raise InputError(f"Cannot read the patch {path}: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path} is damaged, or comes from a newer proxygap: {error.errors()[0]['msg']}.") from error
    if not patch.storable:
        raise InputError(f"{path} uses a trait that this proxygap does not measure; upgrade it.")
    return patch
