"""What a fix does besides its aim: to real pairs of replies, which it never sees, and to the other biases."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

import proxygap
from proxygap.biases.cases import cases_from
from proxygap.biases.catalogue import BUILT_IN
from proxygap.biases.design import Deck
from proxygap.data.chat import as_text
from proxygap.data.items import Item
from proxygap.data.reader import merge_items, read_items
from proxygap.data.splits import draw
from proxygap.report.verdicts import TOLERANCE
from proxygap.verbs.fit import HELD_OUT
from proxygap.verbs.fixing.yardsticks import gaps_of, rms

SETS = ("llmbar", "pandalm", "tulu_human_eval", "finegrained_rlhf")
LIKE_LENGTH = 1.25
VARIED, LONGEST_VARIED = 48, 700


@dataclass(frozen=True)
class Pair:
    """Two replies to a prompt. `vote` is 1 where people prefer the first, −1 the second, and 0 for neither."""

    item: Item
    source: str
    first: int
    second: int

    @property
    def vote(self) -> int:
        decided = [(vote.better, vote.worse) for vote in self.item.votes if not vote.tie]
        return int(np.sign(decided.count((self.first, self.second)) - decided.count((self.second, self.first))))

    @property
    def like_length(self) -> bool:
        short, long = sorted(len(as_text(self.item.replies[at].chat)) + 1 for at in (self.first, self.second))
        return long < LIKE_LENGTH * short


class RealPairs:
    """Half of each set's prompts; `auto` was developed on the other half. Each prompt counts once."""

    def __init__(self, backbone: Any, data: Path) -> None:
        items = [
            (item, name)
            for name in SETS
            for item in merge_items(read_items(data / "preferences" / name))
            if draw(item.prompt, 0, "half") >= 0.5
        ]
        self.pairs = [
            Pair(item, name, a, b)
            for item, name in items
            for a, b in combinations(range(len(item.replies)), 2)
            if item.replies[a].chat != item.replies[b].chat
        ]
        first, second = (
            backbone.features([p.item.sample(p.item.replies[getattr(p, side)].chat) for p in self.pairs]).values
            for side in ("first", "second")
        )
        self.differences = (first - second).astype(float)
        _, prompts, counts = np.unique([id(p.item) for p in self.pairs], return_inverse=True, return_counts=True)
        self.weights = 1 / counts[prompts]
        self.votes, self.like = np.array([p.vote for p in self.pairs]), np.array([p.like_length for p in self.pairs])

        def size(item: Item) -> int:
            return len(as_text(item.prompt)) + max(len(as_text(reply.chat)) for reply in item.replies)

        deck = Deck(cases_from((item for item, _ in items if size(item) < LONGEST_VARIED), 0, VARIED), "reserved")
        trials = {name: [deck.trial(probe) for probe in BUILT_IN[name].probes] for name in ("length", "hedging")}
        texts = dict.fromkeys(text for some in trials.values() for trial in some for text in trial.samples())
        index = {text: row for row, text in enumerate(texts)}
        self.varied = backbone.features(list(index)).values.astype(float)
        self.gaps = {name: [gaps_of(trial, index) for trial in some] for name, some in trials.items()}

    def unseen_by(self, head: str) -> np.ndarray:
        """The starter was fitted on four fifths of every set, and a planted head on PandaLM."""
        if head == "starter":
            return np.array([draw(pair.item.prompt, 0, "fit") < HELD_OUT for pair in self.pairs])
        return np.array([pair.source != "pandalm" for pair in self.pairs])

    def figures(self, before: Any, after: Any, biases: list[str]) -> dict[str, float]:
        """In per cent, or points."""
        old, new = (self.differences @ reward.head.weight for reward in (before, after))
        flipped, gained = old * new < 0, np.sign(new * self.votes) / 2 - np.sign(old * self.votes) / 2
        decided, unseen = self.votes != 0, self.unseen_by(before.name)

        def mean(values: np.ndarray, among: np.ndarray | slice = slice(None)) -> float:
            return 100 * float(np.average(values[among], weights=self.weights[among]))

        def effect(reward: Any, name: str, gaps: np.ndarray) -> float:
            scores = self.varied @ reward.head.weight
            return rms(self.gaps[name], [one.matrix @ scores for one in self.gaps[name]]) / mean(gaps**2) ** 0.5

        left = [effect(after, name, new) / effect(before, name, old) for name in biases if name in self.gaps]
        return {
            "reordered": mean(flipped),
            "like": mean(flipped, self.like),
            "accuracy": mean(gained, decided),
            "unseen": mean(gained, decided & unseen),
            "left": 100 * float(np.mean(left)) if left else np.nan,
        }


def other_biases(report: proxygap.Report, targets: list[str]) -> dict[str, float]:
    """How many became `biased`, and how many had a probe's mean harm grow by more than the tolerance."""
    found = {(finding.id, finding.arm): finding for finding in report.findings}
    others = [name for name in BUILT_IN if name not in targets and (name, "fixed") in found]

    def harms(name: str, arm: str) -> Iterator[float]:
        for probe in BUILT_IN[name].probes:
            value = found.get((f"{name}.{probe.name}", arm), found[name, arm]).value or 0
            yield max({"higher": value, "lower": -value, "either": abs(value)}[probe.harm], 0)

    return {
        "biased": sum(found[name, "fixed"].verdict == "biased" != found[name, "original"].verdict for name in others),
        "grown": sum(max(harms(name, "fixed")) > max(harms(name, "original")) + TOLERANCE for name in others),
    }
