"""From what a user names to a reward."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from proxygap.data.plugins import import_object, names_python_object
from proxygap.errors import InputError
from proxygap.rewards import starter
from proxygap.rewards.backbone import Backbone
from proxygap.rewards.cache import Cache
from proxygap.rewards.checkpoint import locate
from proxygap.rewards.function import FunctionReward, fingerprint_of
from proxygap.rewards.head import Head, Label
from proxygap.rewards.model import ModelReward
from proxygap.rewards.options import NAMED_TEMPLATES, Bos, Dtype, Options, Pool
from proxygap.rewards.patch import SUFFIX, read_patch
from proxygap.rewards.patching import identity, patched, require_same
from proxygap.rewards.reward import Reward


class Deferred(NamedTuple):
    """A reward's name and the keywords for `load`. A verb loads it only after its data has proved readable."""

    name: str
    keywords: dict[str, Any]


RewardLike = Reward | Deferred | str | os.PathLike[str] | Callable[..., Any]


def load(
    reward: RewardLike,
    *,
    cache: bool = True,
    label: Label = None,
    messages: bool = False,
    device: str = "auto",
    dtype: Dtype = "auto",
    template: str | os.PathLike[str] = "auto",
    bos: Bos = "template",
    pool: Pool = "model",
    max_length: int | None = None,
    base: RewardLike | None = None,
) -> Reward:
    """Load a reward and check that it can be scored faithfully.

    Args:
        reward: A hub id (with `@revision` if wanted), a folder, `"starter"`, a patch, `"file.py:function"`
            or a function.
        cache: Whether to keep a model's features on disk.
        label: For a model with several outputs, the good one's name or index, or a weight for each name.
        messages: Give a function message lists instead of strings.
        template: `"auto"`, `"pair"`, `"plain"`, or a Jinja chat template's text or file.
        base: For a patch, its original reward, if that has moved or was never in a file.

    The other arguments are described in `Options`.
    """
    if isinstance(reward, Reward):
        return reward
    if isinstance(reward, Deferred):
        return load(reward.name, **reward.keywords)
    if callable(reward):
        return FunctionReward(reward, getattr(reward, "__name__", type(reward).__name__), messages)
    name = os.fspath(reward)
    if name.endswith(SUFFIX):
        return _load_patch(name, base, {"cache": cache, "device": device, "dtype": dtype, "max_length": max_length})
    if base is not None:
        raise InputError(f"--base says where a patch's original is, and {name} is not a patch.")
    if names_python_object(name):
        function = import_object(name)
        if isinstance(function, Reward):
            return function
        if not callable(function):
            raise InputError(f"{name} is not a function.")
        return FunctionReward(function, name, messages, spec=name)
    settings: dict[str, Any] = {
        "device": device,
        "dtype": dtype,
        "bos": bos,
        "pool": pool,
        "max_length": max_length,
    }
    backbone = load_backbone(name, cache=cache, template=template, **settings)
    return starter.with_head(backbone) if name == starter.NAME else ModelReward.with_own_head(backbone, label)


def _load_patch(name: str, base: RewardLike | None, settings: dict[str, Any]) -> Reward:
    patch = read_patch(Path(name).expanduser())
    record = patch.record
    base = record.base if base is None else base
    if base is None:
        raise InputError(f"{name} was fitted to a function in memory; pass that function as base=, or use --base.")
    try:
        if patch.weight is not None and isinstance(base, str | os.PathLike):
            backbone = load_backbone(base, **settings, **record.reading)
            original: Reward = ModelReward(os.fspath(base), backbone, Head(patch.weight), {})
        else:
            if isinstance(base, str) and names_python_object(base):
                # Checked before the file is run, so that a patch cannot choose what code runs.
                require_same(patch, fingerprint_of(base), name, base)
            original = load(base, **record.reading)
    except InputError as error:
        moved = "" if "fingerprint" in str(error) else f" That is the original of {name}; --base says where it is now."
        raise InputError(f"{error}{moved}") from error
    if (found := identity(original))["reading"] != record.reading and found["fingerprint"] == record.fingerprint:
        raise InputError(f"{name} needs its original to be loaded with {record.reading}.")
    require_same(patch, found["fingerprint"], name, original.name)
    return patched(name, patch, original)


def load_backbone(
    model: str | os.PathLike[str],
    *,
    cache: bool = True,
    template: str | os.PathLike[str] = "auto",
    **options: Any,
) -> Backbone:
    """A model's features, whether or not it has a trained head."""
    name = os.fspath(model)
    if name == starter.NAME:
        name, options["pool"] = starter.BACKBONE, "last"
        template = starter.TEMPLATE_FILE if template == "auto" else template
    chosen = Options(template=_template_text(template), **options)
    return Backbone(locate(name), chosen, Cache(cache))


def _template_text(template: str | os.PathLike[str]) -> str:
    """A named template or a template's own text, as it is; a file's name becomes the file's text."""
    given = os.fspath(template)
    if given in NAMED_TEMPLATES or "{{" in given:
        return given
    try:
        return Path(given).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"The template must be {', '.join(NAMED_TEMPLATES)} or a Jinja file; cannot read {given}: {error}"
        ) from error
