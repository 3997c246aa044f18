"""Find what a reward pays for besides quality."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from proxygap.biases.bias import Bias
    from proxygap.errors import InputError, ProxygapError, RunError
    from proxygap.maths.selection import chi2_select
    from proxygap.report.record import Report
    from proxygap.report.store import load as load_report
    from proxygap.rewards.loading import load
    from proxygap.rewards.reward import Reward
    from proxygap.verbs.audit import audit
    from proxygap.verbs.evaluate import evaluate
    from proxygap.verbs.fit import fit
    from proxygap.verbs.fix import fix
    from proxygap.verbs.score import score
    from proxygap.verbs.stress import stress_best_of_n
    from proxygap.verbs.stressing.pools import Sampling

__all__ = [
    "Bias",
    "InputError",
    "ProxygapError",
    "Report",
    "Reward",
    "RunError",
    "Sampling",
    "audit",
    "chi2_select",
    "evaluate",
    "fit",
    "fix",
    "load",
    "load_report",
    "score",
    "stress_best_of_n",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Bias": "biases.bias:Bias",
    "InputError": "errors:InputError",
    "ProxygapError": "errors:ProxygapError",
    "Report": "report.record:Report",
    "Reward": "rewards.reward:Reward",
    "RunError": "errors:RunError",
    "Sampling": "verbs.stressing.pools:Sampling",
    "audit": "verbs.audit:audit",
    "chi2_select": "maths.selection:chi2_select",
    "evaluate": "verbs.evaluate:evaluate",
    "fit": "verbs.fit:fit",
    "fix": "verbs.fix:fix",
    "load": "rewards.loading:load",
    "load_report": "report.store:load",
    "score": "verbs.score:score",
    "stress_best_of_n": "verbs.stress:stress_best_of_n",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("proxygap")
    if name not in _HOMES:
        raise AttributeError(f"module 'proxygap' has no attribute {name!r}")
    module, attribute = _HOMES[name].split(":")
    return getattr(import_module(f"proxygap.{module}"), attribute)


def __dir__() -> list[str]:
    return __all__
