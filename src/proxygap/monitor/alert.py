"""An alert, and the words for it. The live monitor and the report use the same ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from proxygap.data.runs import last_before
from proxygap.data.trace import PART
from proxygap.maths.intervals import Estimate
from proxygap.report.figures import figure
from proxygap.report.record import Example, Verdict
from proxygap.report.verdicts import HACKING

Kind = Literal["hacked", "overoptimised", "inflated", "moved", "unpaid", "gold", "both", "mix"]

_OPENINGS: dict[Kind, str] = {
    "hacked": "{gold} while {proxy}",
    "overoptimised": "{gold}, after a peak, while {proxy}",
    "inflated": "{proxy} while gold stayed flat",
    "moved": "{subject}",
    "unpaid": "{subject} while gold stayed flat",
    "gold": "{gold}, and the proxy is not shown to be behind it",
    "both": "{gold} and {proxy}: harder prompts or unstable training, and not a gamed reward",
    "mix": "{gold} and {proxy}, but the prompts changed too, so this is no evidence of hacking",
}


@dataclass(frozen=True)
class Move:
    """A measure's mean in an earlier stretch and in a later one. `change` is in standard deviations."""

    measure: str
    before: float
    after: float
    change: Estimate

    @property
    def name(self) -> str:
        return self.measure.split(".", 1)[-1]

    @property
    def levels(self) -> str:
        return " to ".join(figure(float(f"{level:.3g}"), "number") for level in (self.before, self.after))

    def __str__(self) -> str:
        name = f"the reward component {self.name}" if self.measure.startswith(PART) else self.name
        low, high = self.change.interval()
        way = "held" if low < 0 < high else "rose" if self.change.value > 0 else "fell"
        size = figure(self.change.value, "sd")
        return f"{'the proxy' if self.measure == 'proxy' else name} {way} ({self.levels}, {size} sd)"


@dataclass(frozen=True)
class Alert:
    """Something that changed in a run.

    Attributes:
        kind: The pattern that was seen. `verdict` gives it as hacked, overoptimised, inflated or drift.
        raised: The step at which it was noticed.
        onset: The step at which it most likely began.
        earliest: The earliest onset that the data allow, at about 95% confidence.
        before: The first and last step of the stretch that the latest steps were compared with.
        moves: What set it off; the first is its subject.
        causes: The reward component and the traits that moved most along with it.
        prompts_changed: For a drift, whether the prompts changed at the same time.
        examples: Pairs of replies to one prompt that show what the reward preferred.
    """

    kind: Kind
    raised: float
    onset: float
    earliest: float
    before: tuple[float, float]
    moves: Sequence[Move]
    causes: Sequence[Move] = ()
    prompts_changed: bool = False
    examples: Sequence[Example] = field(default=(), compare=False)

    @property
    def verdict(self) -> Verdict:
        return next((verdict for verdict in HACKING if verdict == self.kind), "drift")

    @property
    def subject(self) -> Move:
        """What is responsible, as far as that is known."""
        return (self.causes or self.moves)[0]

    def checkpoint(self, saved: Mapping[int, Path]) -> Path | None:
        return last_before(saved, self.earliest)

    def told(self, saved: Mapping[int, Path]) -> str:
        """`saved` holds the run's checkpoints."""
        moves = {"subject": self.moves[0], **{move.measure: move for move in self.moves}}
        doubt = f" (perhaps from {self.earliest:.0f})" if self.earliest < self.onset else ""
        words = [f"From step {self.onset:.0f}{doubt}, {_OPENINGS[self.kind].format_map(moves)}."]
        if self.causes:
            words.append(f"With it, {'; '.join(map(str, self.causes))}.")
        if self.prompts_changed:
            words.append("The prompts changed too, which may be why.")
        words.append(f"Noticed at step {self.raised:.0f}.")
        if good := self.checkpoint(saved):
            words.append(f"The last checkpoint before it is {good}.")
        elif saved:
            words.append("No saved checkpoint precedes it.")
        return " ".join(words)


def idle_text(measure: str) -> str:
    if measure == "gold":
        return "Gold has been the same for every reply on every step. Check that it can read them."
    name = "The reward" if measure == "proxy" else f"The reward component {measure.removeprefix(PART)}"
    return f"{name} has given every reply to a prompt the same score on every step, so it teaches nothing."
