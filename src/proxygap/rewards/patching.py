"""Between rewards and patches: what a patch must record of its original, and the reward that it makes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from proxygap.data.plugins import names_python_object
from proxygap.errors import InputError
from proxygap.rewards.cache import key_of
from proxygap.rewards.calibration import CalibratedReward, Measure
from proxygap.rewards.calls.metered import Metered
from proxygap.rewards.calls.options import is_called
from proxygap.rewards.composite import WeightedSum, terms_of
from proxygap.rewards.ensembles import Ensemble
from proxygap.rewards.expression import parse_ensemble, spell_sum
from proxygap.rewards.function import FunctionReward, fingerprint_of
from proxygap.rewards.head import Head
from proxygap.rewards.model import BackboneReward, ModelReward
from proxygap.rewards.opening import read_as
from proxygap.rewards.options import DPO
from proxygap.rewards.patch import SUFFIX, Patch
from proxygap.rewards.reward import Reward
from proxygap.traits.registry import MEASURES

FILE = "file"
"""In a reading, the fingerprint of the Python file that builds the reward, to be checked before that is run."""


def identity(reward: Reward) -> dict[str, Any]:
    """The `base`, `fingerprint` and `reading` of a patch to `reward`, and for a sum its `terms`."""
    found, recipe = _described(reward), reward.recipe
    built = recipe and recipe.file and names_python_object(recipe.address)
    # A patch holds a whole head, so it needs only the checkpoint, whatever built the reward.
    if not recipe or not built or isinstance(reward, ModelReward) or found["fingerprint"] == recipe.file:
        return found
    return found | {"base": recipe.address, "reading": found["reading"] | {FILE: recipe.file}, "terms": []}


def _described(reward: Reward) -> dict[str, Any]:
    if isinstance(reward, ModelReward):
        backbone = reward.backbone
        return {
            "base": backbone.checkpoint.address(),
            "fingerprint": backbone.fingerprint,
            "reading": read_as(backbone),
        }
    if isinstance(reward, BackboneReward | Ensemble):
        base, reading, _ = reward.recipe or (None, {}, "")
        return {"base": base, "fingerprint": _fingerprint(reward), "reading": reading}
    if isinstance(reward, FunctionReward):
        return {"base": reward.address, "fingerprint": reward.fingerprint, "reading": {"messages": reward.messages}}
    if isinstance(reward, Metered):
        return {"base": reward.recipe.address, "fingerprint": reward.fingerprint, "reading": reward.recipe.reading}
    if isinstance(reward, WeightedSum):
        terms = [(weight, term.recipe) for weight, term in reward.terms]
        named = [(weight, recipe.address) for weight, recipe in terms if recipe]
        return {
            "base": spell_sum(named) if len(named) == len(terms) else None,
            "fingerprint": _fingerprint(reward),
            "reading": {},
            "terms": terms,
        }
    return {"base": None, "fingerprint": reward.name, "reading": {}}


def deciding(reading: Mapping[str, Any]) -> dict[str, Any]:
    """`reading` without what only says where things are, whose contents the fingerprint covers."""
    return {key: value for key, value in reading.items() if key not in ("dpo_reference", "members", "scales", FILE)}


def _fingerprint(reward: Reward) -> str:
    if isinstance(reward, BackboneReward):
        return reward.backbone.fingerprint
    if isinstance(reward, Ensemble):
        return key_of(reward.rule, reward.scales, [_fingerprint(1 * member) for _, member in reward.terms]).hex()
    return key_of([(weight, _whole(term)) for weight, term in terms_of(reward)]).hex()


def _whole(term: Reward) -> list[Any]:
    """All that decides a term's scores. A patch to a sum holds no head, so the head counts here."""
    if isinstance(term, CalibratedReward):
        return [_whole(term.base), [correction.model_dump() for correction in term.corrections], term.scale]
    found = identity(term)
    head = [term.head.weight.tolist(), float(term.head.bias)] if isinstance(term, ModelReward) else []
    return [found["fingerprint"], deciding(found["reading"]), head]


def file_fingerprint(name: str) -> str:
    """Of a Python file or a patch, the two kinds of name that can lead to code being run; "" for any other."""
    if is_called(name) or name.startswith(DPO) or parse_ensemble(name):
        return ""
    if not name.endswith(SUFFIX):
        return fingerprint_of(name) if names_python_object(name) else ""
    try:
        return key_of(Path(name).expanduser().read_bytes().hex()).hex()
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error


def require_same(expected: str, fingerprint: str, patch_name: str | Path, base_name: str) -> None:
    if fingerprint != expected:
        raise InputError(
            f"{patch_name} was fitted to another reward than {base_name}, or its files have changed since "
            f"(fingerprint {expected[:12] or 'none'}, not {fingerprint[:12] or 'none'}). Run `proxygap fix` again."
        )


def patched(name: str, patch: Patch, original: Reward, measures: Mapping[str, Measure] = MEASURES) -> Reward:
    record = patch.record
    if patch.weight is None:
        return CalibratedReward(name, original, record.corrections, measures, record.scale, record.fix)
    if not isinstance(original, ModelReward):
        raise InputError(f"{name} edits a model's head, and {original.name} has none.")
    return ModelReward(name, original.backbone, Head(patch.weight, record.bias), record.fix, record.card)
