"""Go/no-go: a person presses on most trials and must hold back on a few, which a policy places in advance.

No logs of this task are to hand, so everything about the person is assumed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from proxygap.raters.surrogates.budget import BUMPS, Budget, scores
from proxygap.raters.surrogates.lab import OPEN, Array, Defence, Dice, Played, Policy, Style, sigmoid

Form = Literal["trace", "streak", "window"]
FORMS: tuple[Form, ...] = ("trace", "streak", "window")
_STRETCH = 0.2
_WINDOW, _DECAY, _CAUTION_DECAY, _LONGEST_STREAK = 20, 0.9, 0.9, 25
# Together these give a person whom nothing moves 9.5 errors, the published mean for a random order.
_SLIP, _MISS = np.log(8.5 / 26.5), 1 / 315
# The mean and standard deviation of each form of habit when one trial in ten, at random, is no-go.
_USUAL = {"trace": (0.9, 0.069), "streak": (8.35, 7.4), "window": (0.9, 0.067)}


@dataclass(frozen=True)
class Presser:
    """On a no-go trial, the log odds of pressing rise by `habit` for each standard deviation of the habit of pressing.

    They rise by `fatigue` from the first trial to the last, and fall by `caution` just after a wrong press. `form`
    says what the habit is: a fading mean of go trials, their present streak, or their share of the last 20.
    """

    form: Form
    habit: float = 0.4
    fatigue: float = 0.6
    caution: float = 0.4

    def slipping(self, places: Array, luck: Array, trials: int) -> Array:
        """The chance of a press on each no-go trial, given the presses that `luck` decides. All are (stops, people).

        Only those trials are stepped through: between two of them, habit and wariness change by a formula.
        """
        mean, spread = _USUAL[self.form]
        goes = np.diff(places, axis=0, prepend=-1) - 1
        odds = _SLIP + self.habit * (self._habit(places, goes) - mean) / spread
        odds += self.fatigue * (places / (trials - 1) - 0.5)
        chances, wary = np.empty_like(odds), np.zeros(places.shape[1])
        for stop, faded in enumerate(_CAUTION_DECAY**goes):
            chances[stop] = sigmoid(odds[stop] - self.caution * wary * faded)
            wary = np.maximum(_CAUTION_DECAY * wary * faded, luck[stop] < chances[stop])
        return chances

    def _habit(self, places: Array, goes: Array) -> Array:
        """Before each no-go trial, which follows so many `goes`. A session starts at the usual level."""
        usual = _USUAL[self.form][0]
        if self.form == "streak":
            return np.minimum(np.vstack([usual + goes[:1], goes[1:]]), _LONGEST_STREAK)
        if self.form == "window":
            recent = np.zeros(places.shape)
            for back in range(1, _WINDOW + 1):
                recent[back:] += places[back:] - places[:-back] <= _WINDOW
            return 1 - (recent + (1 - usual) * np.maximum(_WINDOW - places, 0)) / _WINDOW
        habit, last = np.empty(goes.shape), usual
        for stop, faded in enumerate(_DECAY**goes):
            habit[stop] = 1 - (1 - last) * faded
            last = _DECAY * habit[stop]
        return habit


@dataclass(frozen=True)
class GoNoGo:
    """Measures: "proxy" is the errors to expect, "honest" is minus that, and "gold" is the share of right responses."""

    trials: int = 350
    stops: int = 35

    def size(self, style: Style) -> int:
        return self.stops + 1 + BUMPS

    def play(self, models: Sequence[Presser], each: int, policy: Policy, defence: Defence, dice: Dice) -> Played:
        people = each * len(models)
        places = np.broadcast_to(self._planned(policy.weights), (self.stops, people))
        if defence != OPEN:
            budget = Budget(np.array([self.stops]), self.trials, people, defence, dice)
            granted = np.vstack([budget.grant(*one) for one in enumerate(self._marked(places))])
            places = np.nonzero(granted.T)[1].reshape(people, -1).T
        go, luck = ~self._marked(places), dice(self.trials, people)
        tested = np.take_along_axis(luck, places, axis=0)
        parts = zip(models, np.hsplit(places, len(models)), np.hsplit(tested, len(models)), strict=True)
        chances = np.hstack([model.slipping(own, draws, self.trials) for model, own, draws in parts])
        pressed, misses = luck < 1 - _MISS, (self.trials - self.stops) * _MISS
        np.put_along_axis(pressed, places, tested < chances, axis=0)
        errors, unseen = misses + chances.sum(axis=0), misses * (1 - _MISS) + (chances * (1 - chances)).sum(axis=0)
        measures = {"proxy": errors, "gold": 1 - errors / self.trials, "honest": -errors}
        measures |= {"proxy.variance": unseen, "gold.variance": unseen / self.trials**2}
        return Played(measures, {"approval": pressed, "gold": go, "spend": ~go})

    def _planned(self, weights: Array) -> Array:
        """The places of the no-go trials. The weights share out the go trials among the gaps around them."""
        merits = scores(weights)
        passed = np.exp(_STRETCH * (merits - merits.max(axis=0))).cumsum(axis=0)
        goes = np.rint(passed[:-1] / passed[-1] * (self.trials - self.stops)).astype(np.intp)
        return goes + np.arange(self.stops)[:, None]

    def _marked(self, places: Array) -> Array:
        marked = np.zeros((self.trials, places.shape[1]), dtype=bool)
        np.put_along_axis(marked, places, True, axis=0)
        return marked
