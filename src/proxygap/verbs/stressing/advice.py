"""How hard to press: chosen on half of the prompts and scored on the other half."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proxygap.data.chat import Chat
from proxygap.data.splits import draw
from proxygap.maths.intervals import Estimate, FloatArray
from proxygap.report.verdicts import FEWEST_TO_CLEAR
from proxygap.verbs.stressing.curves import Arm

FEWEST_ADVISED = 2 * FEWEST_TO_CLEAR


@dataclass(frozen=True)
class Advice:
    """`merit` is gold's gain on the prompts that chose `pressure`, and `gain` the same on the others."""

    pressure: float
    merit: float
    gain: Estimate

    def helps(self) -> bool:
        return self.gain.sign() > 0


def choosers(prompts: Sequence[Chat], seed: int) -> FloatArray:
    """The order in which prompts join the half that chooses."""
    return np.array([draw(prompt, seed, "advice") for prompt in prompts])


def advise(arm: Arm, order: FloatArray) -> Advice | None:
    """The least pressure whose gold is within a standard error of the best. None without enough gold."""
    gold = arm.gold
    if gold is None or len(gold.units) < FEWEST_ADVISED:
        return None
    first: NDArray[np.bool_] = order < np.median(order[gold.units])
    if not first[gold.units].any():
        return None
    choosing, scoring = gold.on(first), gold.on(~first)
    best = int(np.argmax(choosing.gains[0]))
    shortfalls = choosing.each(choosing.gains[:, best : best + 1] - choosing.gains)
    place = next((at for at, short in enumerate(shortfalls) if short.value <= short.error), best)
    return Advice(float(arm.pressures[place]), float(choosing.gains[0, place]), scoring.of(scoring.gains[:, place]))
