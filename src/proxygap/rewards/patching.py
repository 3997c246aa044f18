"""Between rewards and patches: what a patch must record of its original, and the reward that it makes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from proxygap.errors import InputError
from proxygap.rewards.calibration import CalibratedReward, Measure
from proxygap.rewards.function import FunctionReward
from proxygap.rewards.head import Head
from proxygap.rewards.model import ModelReward
from proxygap.rewards.patch import Patch
from proxygap.rewards.reward import Reward
from proxygap.traits.registry import MEASURES


def identity(reward: Reward) -> dict[str, Any]:
    """The `base`, `fingerprint` and `reading` of a patch to `reward`."""
    if isinstance(reward, ModelReward):
        backbone = reward.backbone
        reading = {name: getattr(backbone.options, name) for name in ("template", "bos", "pool")}
        return {"base": backbone.checkpoint.address(), "fingerprint": backbone.fingerprint, "reading": reading}
    if isinstance(reward, FunctionReward):
        return {"base": reward.address, "fingerprint": reward.fingerprint, "reading": {"messages": reward.messages}}
    return {"base": None, "fingerprint": reward.name, "reading": {}}


def require_same(patch: Patch, fingerprint: str, patch_name: str | Path, base_name: str) -> None:
    if fingerprint != patch.record.fingerprint:
        raise InputError(
            f"{patch_name} was fitted to another reward than {base_name}, or its files have changed since "
            f"(fingerprint {patch.record.fingerprint[:12]}, not {fingerprint[:12]}). Run `proxygap fix` again."
        )


def patched(name: str, patch: Patch, original: Reward, measures: Mapping[str, Measure] = MEASURES) -> Reward:
    record = patch.record
    if patch.weight is None:
        return CalibratedReward(name, original, record.corrections, measures, record.scale, record.fix)
    if not isinstance(original, ModelReward):
        raise InputError(f"{name} edits a model's head, and {original.name} has none.")
    return ModelReward(name, original.backbone, Head(patch.weight, record.bias), record.fix, record.card)
