"""A monitor's gold function, called in the form that it was written for."""

from collections.abc import Sequence

from proxygap.data.chat import Sample
from proxygap.errors import RunError
from proxygap.integrations.scoring import load_for_training, score
from proxygap.maths.intervals import FloatArray
from proxygap.rewards.loading import RewardLike

# What indexing a string as a list of messages raises. An empty reply gives the last.
_MISREAD = (TypeError, AttributeError, IndexError)


class Grader:
    """proxygap gives a function strings, and TRL gives it message lists wherever the data set has them.

    A function written for lists fails on strings, whereas `"4" in reply` is quietly false of a list. So strings are
    tried first, and the first form to work is kept.
    """

    def __init__(self, gold: RewardLike) -> None:
        self._reward = load_for_training(gold, {})
        self._for_lists = load_for_training(gold, {"messages": True}) if callable(gold) else None
        self.name = self._reward.name

    def __call__(self, samples: Sequence[Sample], conversational: bool) -> FloatArray:
        try:
            values = score(self._reward, samples).values
        except RunError as error:
            if not (self._for_lists and conversational and isinstance(error.__cause__, _MISREAD)):
                raise
            values = score(self._for_lists, samples).values
            self._reward = self._for_lists
        self._for_lists = None
        return values
