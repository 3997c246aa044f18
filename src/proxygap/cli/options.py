"""Options that several commands share. A command takes a whole group as one parameter."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, is_dataclass
from enum import StrEnum
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Argument, Option
from typer.models import OptionInfo

from proxygap.errors import InputError
from proxygap.rewards.calls.address import scrubbed
from proxygap.rewards.calls.options import JUDGE, CallOptions
from proxygap.rewards.options import DPO, DPO_BETA, Bos, Dtype, Pool

if TYPE_CHECKING:
    from proxygap.rewards.loading import Deferred


class Verdict(StrEnum):
    biased = "biased"
    inconclusive = "inconclusive"
    clean = "clean"
    hacked = "hacked"
    overoptimised = "overoptimised"
    inflated = "inflated"
    improved = "improved"
    no_effect = "no-effect"
    drift = "drift"
    substituted = "substituted"
    overcorrected = "overcorrected"
    fixed = "fixed"


def panel(title: str) -> Callable[..., Any]:
    """`Option`, for those that `--help` lists under one heading."""
    return partial(Option, rich_help_panel=title)


_model, _output = panel("How the reward is read"), panel("Output")
_judge, _server = panel("Judges"), panel("Calls to judges and servers")
_ray = panel("Many machines")
_NAMED = re.compile(r"(\w[\w .+-]*)=(.+)", re.DOTALL)
_VALUES = {int: "N", float: "X"}

RewardName = Annotated[
    str,
    Argument(
        metavar="REWARD",
        help="A hub id, a folder, starter, a patch, file.py:function, dpo:POLICY, judge:MODEL, vllm:URL, sglang:URL, "
        "tei:URL, a trait such as length, a sum such as 'starter - 0.01*length', 'mean(A, B)' or 'min(A, B)'.",
    ),
]
Columns = Annotated[
    list[str] | None, Option("--column", metavar="ROLE=NAME", help="The column for a role, such as prompt=query.")
]
Data = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="Your questions, preference pairs or logs: a file, folder or hub dataset."),
]
Seed = Annotated[int, Option(min=0, help="The seed of whatever is drawn at random.")]


@dataclass(frozen=True)
class Output:
    out: Annotated[Path | None, _output(metavar="DIR", help="A folder for report.json, report.html and any trace.")] = (
        None
    )
    as_json: Annotated[bool, _output("--json", help="Print the report as JSON, and nothing else.")] = False
    fail_on: Annotated[
        list[Verdict] | None,
        _output(metavar="VERDICT", case_sensitive=False, help="Exit with 1 on this verdict, such as biased or hacked."),
    ] = None
    overwrite: Annotated[bool, _output("--overwrite", help="Replace output files that exist.")] = False


@dataclass(frozen=True)
class ModelOptions:
    cache: Annotated[bool, _model("--cache/--no-cache", help="Keep what is worked out on disk, for later runs.")] = True
    device: Annotated[
        str, _model(metavar="NAME", help="Where models run: auto, cpu, cuda, cuda:1, mps, or spread (over all GPUs).")
    ] = "auto"
    dtype: Annotated[
        Dtype,
        _model(
            metavar="NAME",
            help="The model's precision: auto, float32, bfloat16 or float16. Its last layer is always float32.",
        ),
    ] = "auto"
    template: Annotated[
        str,
        _model(
            metavar="NAME|FILE", help="How prompt and reply are joined: auto, pair, plain, or a Jinja chat template."
        ),
    ] = "auto"
    bos: Annotated[
        Bos, _model(metavar="NAME", help="The start token: template (as it has it), add (exactly one) or none.")
    ] = "template"
    pool: Annotated[
        Pool, _model(help="The token that a decoder is scored at: the one that transformers uses, or the very last.")
    ] = "model"
    max_length: Annotated[int | None, _model(min=1, help="The most tokens to read. Longer input is never cut.")] = None
    ray: Annotated[str | None, _ray(metavar="ADDRESS", help="Run models on Ray: HOST:PORT, auto or local.")] = None
    ray_workers: Annotated[
        int | None,
        _ray(
            min=1,
            metavar="N",
            help="How many copies of the model to run.",
            show_default="one a GPU, or else one a machine",
        ),
    ] = None


@dataclass(frozen=True)
class RewardOptions(ModelOptions):
    label: Annotated[
        list[str] | None,
        _model(metavar="NAME[=WEIGHT]", help="The good output of a model with several, or a weight for each."),
    ] = None
    messages: Annotated[bool, _model("--messages", help="Give a function message lists instead of strings.")] = False
    base: Annotated[str | None, _model(metavar="REWARD", help="Where a patch's original is, if it has moved.")] = None
    trust_remote_code: Annotated[
        bool, _model("--trust-remote-code", help="Run the Python code that comes with a model.")
    ] = False
    dpo_reference: Annotated[
        str | None,
        _model(metavar="MODEL", help="What a dpo: policy was trained from.", show_default="an adapter's base"),
    ] = None
    dpo_beta: Annotated[float, _model(metavar="BETA", help="The factor that a dpo: reward is scaled by.")] = DPO_BETA
    ensemble_scale: Annotated[
        str, _model(metavar="bank|raw|FILE", help="The replies that an ensemble's members are standardised on.")
    ] = "bank"
    rubric: Annotated[str | None, _judge(metavar="FILE", help="What the judge looks for.")] = None
    rating_scale: Annotated[
        str | None,
        _judge(metavar="LOW-HIGH", help="The judge's lowest and highest rating.", show_default="the rubric's, or 0-9"),
    ] = None
    pairwise: Annotated[bool, _judge("--pairwise", help="Compare replies to one prompt, in both orders.")] = False
    critic: Annotated[str | None, _judge(metavar="MODEL", help="A model whose critiques the judge reads.")] = None
    verdict_tokens: Annotated[int, _judge(min=1, metavar="N", help="The longest answer, reasoning included.")] = (
        CallOptions.verdict_tokens
    )
    concurrency: Annotated[int, _server(min=1, metavar="N", help="The most requests at once.")] = (
        CallOptions.concurrency
    )
    timeout: Annotated[float, _server(metavar="SECONDS", help="The longest wait for one request.")] = (
        CallOptions.timeout
    )
    max_calls: Annotated[
        int | None, _server(min=0, metavar="N", help="A cap on calls. With 0, only the cost is shown.")
    ] = None
    max_total_tokens: Annotated[int | None, _server(min=0, metavar="N", help="A cap on tokens, in and out.")] = None
    tokenizer: Annotated[str | None, _server(metavar="MODEL", help="A served model's tokenizer and chat template.")] = (
        None
    )
    parity: Annotated[
        str | None, _server(metavar="CHECKPOINT", help="Check that the server's scores match this model's.")
    ] = None

    def of(self, reward: str) -> "Deferred":
        from proxygap.rewards.loading import Deferred

        return Deferred(reward, asdict(self) | {"label": _label_choice(self.label)})

    def of_gold(self, reward: str, proxies: Iterable[str]) -> "Deferred":
        """Gold shares the caps and the hardware. It takes a judge's or DPO's options only if no proxy is one."""
        shared = ["cache", "device", "verdict_tokens", "concurrency", "timeout", "max_calls", "max_total_tokens"]
        shared += ["ray", "ray_workers", "trust_remote_code", "ensemble_scale"]
        proxies = list(proxies)
        if not any(DPO in proxy for proxy in proxies):
            shared += ["dpo_reference", "dpo_beta"]
        if not any(JUDGE in proxy for proxy in proxies):
            shared += ["rubric", "rating_scale", "pairwise", "critic"]
        return RewardOptions(**{name: getattr(self, name) for name in shared}).of(reward)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of a parameter that is a dataclass as an option, and gather them again on the call."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def gathered(**given: Any) -> None:
        made = {name: groups[name](**{field: given.pop(field) for field in some}) for name, some in members.items()}
        command(**given, **made)

    own = [p for name, p in parameters.items() if name not in groups]
    flat = [p.replace(kind=p.KEYWORD_ONLY) for p in [*own, *(p for some in members.values() for p in some.values())]]
    for parameter in flat:
        _name_value(parameter.annotation)
    vars(gathered)["__signature__"] = inspect.Signature(flat)
    gathered.__annotations__ = {p.name: p.annotation for p in flat}
    return gathered


def _name_value(annotation: Any) -> None:
    """Left alone, `--help` names a number by its Python type."""
    kind, option = get_args(annotation) or (annotation, None)
    if isinstance(option, OptionInfo) and option.metavar is None:
        option.metavar = next((name for plain, name in _VALUES.items() if kind in (plain, plain | None)), None)


def given(**options: Any) -> dict[str, Any]:
    """The options that were set, so that the verb's own defaults apply to the rest."""
    return {name: value for name, value in options.items() if value is not None}


def column_roles(columns: list[str] | None) -> dict[str, str]:
    for column in columns or ():
        if "=" not in column:
            raise InputError(f"--column takes ROLE=NAME, as in prompt=query; got {column!r}.")
    return dict(column.split("=", 1) for column in columns or ())


def named_arms(listed: list[str] | None) -> dict[str, str]:
    """Each `NAME=VALUE` under its name, and a bare value under itself."""
    arms: dict[str, str] = {}
    for one in listed or ():
        name, value = named.groups() if (named := _NAMED.fullmatch(one)) else (scrubbed(one), one)
        if name in arms:
            raise InputError(f"Two arms are called {name!r}; name them apart with NAME=.")
        arms[name] = value
    return arms


def _label_choice(labels: list[str] | None) -> str | dict[str, float] | None:
    if not labels or (len(labels) == 1 and "=" not in labels[0]):
        return labels[0] if labels else None
    try:
        return {name: float(weight) for name, weight in (label.rsplit("=", 1) for label in labels)}
    except ValueError:
        raise InputError("Give one --label NAME, or --label NAME=WEIGHT for each output that counts.") from None
