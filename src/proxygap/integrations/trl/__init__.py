"""proxygap inside TRL: a reward for any trainer, χ² in place of KL, a live monitor, and questions to start on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from proxygap.integrations.trl.advice import suggest
    from proxygap.integrations.trl.answers import correctness, questions
    from proxygap.integrations.trl.monitor import Monitor
    from proxygap.integrations.trl.reward import reward_function
    from proxygap.integrations.trl.trainers import Chi2GRPOTrainer, Chi2RLOOTrainer

__all__ = ["Chi2GRPOTrainer", "Chi2RLOOTrainer", "Monitor", "correctness", "questions", "reward_function", "suggest"]

# Imported on first use, since TRL takes seconds to load.
_HOMES = {
    "Chi2GRPOTrainer": "trainers",
    "Chi2RLOOTrainer": "trainers",
    "Monitor": "monitor",
    "correctness": "answers",
    "questions": "answers",
    "reward_function": "reward",
    "suggest": "advice",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
