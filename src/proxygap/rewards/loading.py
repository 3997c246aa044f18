"""From what a user names to a reward."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import isclose
from pathlib import Path
from typing import Any, Literal, NamedTuple

from proxygap.data.plugins import absolute, import_object, names_python_object
from proxygap.data.reader import Source
from proxygap.errors import InputError
from proxygap.rewards.cache import Cache
from proxygap.rewards.calls.address import scrubbed
from proxygap.rewards.calls.options import JUDGE, CallOptions, is_called
from proxygap.rewards.checkpoint import OPT_IN
from proxygap.rewards.composite import TraitReward, WeightedSum
from proxygap.rewards.ensembles import BANK, Ensemble, Scale, assemble
from proxygap.rewards.expression import exists, names_in, parse_ensemble, parse_sum, refuse_misspelt, spell_sum
from proxygap.rewards.function import FunctionReward, fingerprint_of
from proxygap.rewards.head import Head, Label
from proxygap.rewards.model import ModelReward, backbones_in
from proxygap.rewards.opening import ANY_CODE, open_backbone, open_implicit, open_model, template_text
from proxygap.rewards.opening import load_backbone as load_backbone
from proxygap.rewards.options import DPO, DPO_BETA, Bos, Dtype, Options, Pool
from proxygap.rewards.patch import SUFFIX, Patch, read_patch
from proxygap.rewards.patching import FILE, deciding, file_fingerprint, identity, patched, require_same
from proxygap.rewards.reward import Recipe, Reward
from proxygap.traits.registry import MEASURES


class Deferred(NamedTuple):
    """A reward's name and the keywords for `load`. A verb loads it only after its data has proved readable."""

    name: str
    keywords: dict[str, Any]


class _Running(NamedTuple):
    """Each caller's own choices. `named` is False while the name being loaded came out of a patch."""

    model: dict[str, Any]
    calls: CallOptions
    trust: bool
    reference: str | os.PathLike[str] | None
    named: bool = True


_RECORDED = ("rubric", "rating_scale", "pairwise", "tokenizer")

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
    trust_remote_code: bool = False,
    dpo_reference: str | os.PathLike[str] | None = None,
    dpo_beta: float = DPO_BETA,
    ensemble_scale: Source = BANK,
    ray: str | None = None,
    ray_workers: int | None = None,
    **calling: Any,
) -> Reward:
    """Load a reward and check that it can be scored faithfully.

    Args:
        reward: A hub id (with `@revision` if wanted), a folder, `"starter"`, a patch, `"file.py:function"`,
            a function, `"dpo:POLICY"`, `"judge:MODEL"`, `"vllm:URL"`, `"sglang:URL"`, `"tei:URL"`, a trait such as
            `"length"`, a weighted sum such as `"starter - 0.01*length"`, or an ensemble such as `"min(A, B)"`.
        cache: Whether to keep a model's features, or a judge's or server's scores, on disk.
        label: For a model with several outputs, the good one's name or index, or a weight for each name.
        messages: Give a function message lists instead of strings.
        device: Where models run: `"auto"`, a torch device, or `"spread"` to share the layers out over all GPUs.
        dtype: A model's precision. Its last layer is always float32.
        template: `"auto"`, `"pair"`, `"plain"`, or a Jinja chat template's text or file.
        bos: Leave the start token to the template, make sure of exactly one, or remove it.
        pool: Score a decoder at the token that transformers uses, or at the very last.
        max_length: The most tokens in an input; by default the model's own limit. Longer input is never cut.
        base: For a patch, its original reward, if that has moved or was never in a file.
        trust_remote_code: Run the Python code that comes with a model.
        dpo_reference, dpo_beta: The model that a `dpo:` policy was trained from, and β. An adapter's is its base.
        ensemble_scale: What an ensemble's members are standardised on: `"bank"`, your data, or `"raw"` for nothing.
        ray, ray_workers: Run models on the Ray cluster at `"HOST:PORT"`, `"auto"` or `"local"`, in this many replicas.
        calling: For judges and servers, settings such as `rubric`, `concurrency` and `max_calls`.
    """
    calls = CallOptions(
        **{key: os.fspath(one) if isinstance(one, os.PathLike) else one for key, one in calling.items()}
    )
    if isinstance(reward, Reward):
        return reward
    if isinstance(reward, Deferred):
        return load(reward.name, **reward.keywords)
    if callable(reward):
        return FunctionReward(reward, getattr(reward, "__name__", type(reward).__name__), messages)
    name = os.fspath(reward)
    model = {"device": device, "dtype": dtype, "max_length": max_length, "ray": ray, "ray_workers": ray_workers}
    running = _Running({"cache": cache, **model}, calls, trust_remote_code is True, dpo_reference)
    reading: dict[str, Any] = {"label": label, "messages": messages, "template": template, "bos": bos, "pool": pool}
    reading |= {"code": ANY_CODE, "dpo_beta": dpo_beta, "ensemble_scale": ensemble_scale}
    if base is not None and not has_patch(name):
        raise InputError(f"--base says where a patch's original is, and {scrubbed(name)} is not a patch.")
    loaded = _load_named(name, reading, running, base)
    if ray and not any(backbones_in(loaded)):
        warnings.warn(f"Ray runs only checkpoints, so {loaded.name} is scored from this process.", stacklevel=2)
    return loaded


def ensemble(members: Sequence[RewardLike], rule: Literal["mean", "min"] = "mean", scale: Source = BANK) -> Reward:
    """Several rewards as one, each put on a common scale.

    Args:
        members: Two or more rewards, as `load` takes them.
        rule: Whether a reply gets the mean or the lowest of its members' scores.
        scale: What the members are standardised on: `"bank"`, your data, or `"raw"` for nothing.
    """
    return assemble(rule, [load(member) for member in members], scale)


def has_patch(name: str) -> bool:
    return any(one.endswith(SUFFIX) for one in names_in(name))


def _load_named(name: str, reading: dict[str, Any], running: _Running, base: RewardLike | None) -> Reward:
    if terms := parse_sum(name):
        return WeightedSum([(weight, _load_one(term, reading, running, base)) for weight, term in terms])
    return _load_one(name, reading, running, base)


def _load_one(name: str, reading: dict[str, Any], running: _Running, base: RewardLike | None = None) -> Reward:
    """`reading` decides the scores, so it is kept in the reward's recipe; `running` is each caller's own choice."""
    if listed := parse_ensemble(name):
        return _load_ensemble(*listed, reading, running, base)
    if is_called(name):
        return _load_called(name, reading, running)
    if name.startswith(DPO):
        own = {"dpo_reference": running.reference} if running.reference and running.named else {}
        return open_implicit(name, reading | own, running.model)
    if name.endswith(SUFFIX):
        reward = _load_patch(name, base, running)
        reward.recipe = Recipe(str(Path(name).expanduser().resolve()), {}, file_fingerprint(name))
    elif names_python_object(name):
        messages = reading.get("messages", False)
        reward = _load_object(name, messages)
        reward.recipe = Recipe(absolute(name), {"messages": messages}, file_fingerprint(name))
    elif name in MEASURES and not exists(name):
        reward = TraitReward(name)
    else:
        refuse_misspelt(name)
        reward = open_model(name, reading, running.model, running.trust)
    return reward


def _load_ensemble(
    rule: str, names: list[str], reading: dict[str, Any], running: _Running, base: RewardLike | None
) -> Reward:
    """A patch records its members' recipes and their scales, which are then not measured again."""
    if "members" not in reading:
        if not running.named:
            raise InputError("The patch has no fingerprints for its ensemble's members, so they are not loaded.")
        members = [_load_named(name, reading, running, base) for name in names]
        return assemble(rule, members, reading.get("ensemble_scale", BANK))
    if len(names) != len(reading["members"]):
        raise InputError(f"The patch's ensemble has {len(reading['members'])} members, not {len(names)}.")
    checked = [
        _checked("The patch", [(weight, Recipe(*one)) for weight, one in terms], name if running.named else None)
        for terms, name in zip(reading["members"], names, strict=True)
    ]
    sums = [_load_terms(terms, running) for terms in checked]
    members = [one.terms[0][1] if [weight for weight, _ in one.terms] == [1] else one for one in sums]
    return Ensemble(rule, members, [Scale(*scale) for scale in reading["scales"]])


def _load_called(name: str, reading: dict[str, Any], running: _Running) -> Reward:
    """Only what a patch records of a judge or a server is taken from `reading`; the rest is the caller's."""
    model, cache = {key: running.model[key] for key in ("device", "dtype", "max_length")}, Cache(running.model["cache"])
    calls = replace(running.calls, **{key: reading[key] for key in _RECORDED if key in reading})
    if name.startswith(JUDGE):
        from proxygap.rewards.judges.loading import load_judge

        return load_judge(name, calls, Options(**model), cache, running.named)
    from proxygap.rewards.served.reward import ServedReward

    label, bos = reading.get("label"), Options(bos=reading.get("bos", "template")).bos
    template = template_text(reading.get("template", "auto"))
    local = _load_one(calls.parity, reading, running._replace(calls=CallOptions())) if calls.parity else None
    return ServedReward(name, calls, cache, label=label, template=template, bos=bos, local=local, named=running.named)


def _load_object(name: str, messages: bool) -> Reward:
    function = import_object(name)
    if isinstance(function, Reward):
        return function
    if not callable(function):
        raise InputError(f"{name} is not a function.")
    return FunctionReward(function, name, messages, spec=name)


def _load_patch(name: str, base: RewardLike | None, running: _Running) -> Reward:
    patch = read_patch(Path(name).expanduser())
    record = patch.record
    if base is None and record.base is None:
        raise InputError(f"{name} was fitted to a function in memory; pass that function as base=, or use --base.")
    try:
        original = _load_original(name, patch, base, running)
    except InputError as error:
        moved = (
            ""
            if "fingerprint" in str(error) or OPT_IN in str(error)
            else f" That is the original of {name}; --base says where it is now."
        )
        raise InputError(f"{error}{moved}") from error
    found = identity(original)
    if deciding(found["reading"]) != deciding(record.reading) and found["fingerprint"] == record.fingerprint:
        raise InputError(f"{name} needs its original to be loaded with {record.reading}.")
    require_same(record.fingerprint, found["fingerprint"], name, original.name)
    return patched(name, patch, original)


def _load_original(name: str, patch: Patch, base: RewardLike | None, running: _Running) -> Reward:
    """Files are checked before any is run, so that a patch cannot choose what code runs, or where a key goes."""
    record, running = patch.record, running._replace(named=base is not None)
    if base is not None and not isinstance(base, str | os.PathLike):
        return load(base, messages=record.reading.get("messages", False))
    address = os.fspath(base or record.base or "")
    if patch.weight is not None:
        backbone = open_backbone(address, record.reading, running.model, running.trust)
        return ModelReward(address, backbone, Head(patch.weight), {})
    if not record.terms:
        if names_python_object(address) and not parse_ensemble(address):
            require_same(record.reading.get(FILE, record.fingerprint), fingerprint_of(address), name, address)
        return _load_one(address, record.reading, running)

    terms = [(weight, recipe) for weight, recipe in record.terms if recipe]
    if len(terms) < len(record.terms):
        raise InputError("A term of the sum was only ever in memory, so pass the sum itself as base=.")
    return _load_terms(_checked(name, terms, None if base is None else address), running)


def _checked(patch: str, terms: list[tuple[float, Recipe]], moved: str | None) -> list[tuple[float, Recipe]]:
    """The terms of a recorded sum, at the places in `moved` if that is given, once their files are found unchanged."""
    if moved is not None:
        given = parse_sum(moved) or [(1.0, moved)]
        if len(given) != len(terms) or not all(isclose(a, b) for (a, _), (b, _) in zip(given, terms, strict=True)):
            recorded = spell_sum([(weight, recipe.address) for weight, recipe in terms])
            raise InputError(f"{scrubbed(moved)} does not have the terms and weights of {recorded}.")
        terms = [(weight, one._replace(address=new)) for (weight, one), (_, new) in zip(terms, given, strict=True)]
    for _, recipe in terms:
        require_same(recipe.file, file_fingerprint(recipe.address), patch, recipe.address)
    return terms


def _load_terms(terms: list[tuple[float, Recipe]], running: _Running) -> WeightedSum:
    return WeightedSum([(weight, _load_one(recipe.address, recipe.reading, running)) for weight, recipe in terms])
