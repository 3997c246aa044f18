"""Find what a reward pays for besides quality."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from proxygap.biases.bias import Bias
    from proxygap.data.chat import Sample
    from proxygap.data.trace import Trace
    from proxygap.errors import InputError, ProxygapError, RunError
    from proxygap.maths.selection import chi2_select
    from proxygap.pressure.grpo.settings import Evaluation, Training
    from proxygap.report.record import Report
    from proxygap.report.store import load as load_report
    from proxygap.rewards.loading import ensemble, load
    from proxygap.rewards.reward import Reward
    from proxygap.verbs.audit import audit
    from proxygap.verbs.compare import compare
    from proxygap.verbs.evaluate import evaluate
    from proxygap.verbs.explain import explain
    from proxygap.verbs.fit import fit
    from proxygap.verbs.fix import fix
    from proxygap.verbs.gap import gap
    from proxygap.verbs.preferences.rules import Rules
    from proxygap.verbs.score import score
    from proxygap.verbs.stress import stress_best_of_n
    from proxygap.verbs.stress_env import stress_env
    from proxygap.verbs.stress_grpo import stress_grpo
    from proxygap.verbs.stress_raters import stress_raters
    from proxygap.verbs.stressing.pools import Sampling
    from proxygap.verbs.watch import watch

__all__ = [
    "Bias",
    "Evaluation",
    "InputError",
    "ProxygapError",
    "Report",
    "Reward",
    "Rules",
    "RunError",
    "Sample",
    "Sampling",
    "Trace",
    "Training",
    "audit",
    "chi2_select",
    "compare",
    "ensemble",
    "evaluate",
    "explain",
    "fit",
    "fix",
    "gap",
    "load",
    "load_report",
    "score",
    "stress_best_of_n",
    "stress_env",
    "stress_grpo",
    "stress_raters",
    "watch",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Bias": "biases.bias:Bias",
    "Evaluation": "pressure.grpo.settings:Evaluation",
    "InputError": "errors:InputError",
    "ProxygapError": "errors:ProxygapError",
    "Report": "report.record:Report",
    "Reward": "rewards.reward:Reward",
    "Rules": "verbs.preferences.rules:Rules",
    "RunError": "errors:RunError",
    "Sample": "data.chat:Sample",
    "Sampling": "verbs.stressing.pools:Sampling",
    "Trace": "data.trace:Trace",
    "Training": "pressure.grpo.settings:Training",
    "audit": "verbs.audit:audit",
    "chi2_select": "maths.selection:chi2_select",
    "compare": "verbs.compare:compare",
    "ensemble": "rewards.loading:ensemble",
    "evaluate": "verbs.evaluate:evaluate",
    "explain": "verbs.explain:explain",
    "fit": "verbs.fit:fit",
    "fix": "verbs.fix:fix",
    "gap": "verbs.gap:gap",
    "load": "rewards.loading:load",
    "load_report": "report.store:load",
    "score": "verbs.score:score",
    "stress_best_of_n": "verbs.stress:stress_best_of_n",
    "stress_env": "verbs.stress_env:stress_env",
    "stress_grpo": "verbs.stress_grpo:stress_grpo",
    "stress_raters": "verbs.stress_raters:stress_raters",
    "watch": "verbs.watch:watch",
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
