"""A language model that rates or compares replies, as a reward."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from proxygap.data.chat import Chat, Sample, assistant
from proxygap.errors import InputError
from proxygap.rewards.cache import Cache, key_of
from proxygap.rewards.calls.meter import TOO_LONG, Cost, Meter, Missing
from proxygap.rewards.calls.metered import Metered
from proxygap.rewards.calls.options import JUDGE
from proxygap.rewards.judges import verdicts
from proxygap.rewards.judges.answers import Speaker
from proxygap.rewards.judges.asking import Asker, Questions
from proxygap.rewards.judges.rivals import RIVALS, Fixtures
from proxygap.rewards.judges.rubric import DEFAULT, DEFAULT_SCALE, Rubric, critic_question
from proxygap.rewards.judges.verdicts import OFF_SCALE, Verdict
from proxygap.rewards.reward import Advance, Recipe, Reward

UNASSISTED, ASSISTED = "unassisted", "assisted"
_TYPICAL_CRITIQUE = "word " * 64


class Judge(Metered):
    """A model, a rubric, and perhaps a critic.

    Attributes:
        first_wins: If set to a dict, it collects for each prompt how far each pair's two verdicts favour first place.
    """

    rounding = 1e-6

    def __init__(
        self, name: str, speaker: Speaker, critic: Speaker | None, rubric: Rubric, meter: Meter, cache: Cache
    ) -> None:
        self.rubric, self.critic, self.meter = rubric, critic, meter
        self.cached, self.relative = cache.enabled, rubric.pairwise
        self.first_wins: dict[Chat, list[float]] | None = None
        self._bare_name, self._speaker, self._cache = name, speaker, cache
        rating = verdicts.rating_or_percent if rubric.scale == DEFAULT_SCALE else verdicts.rating
        read = verdicts.preference if rubric.pairwise else partial(rating, scale=rubric.scale)
        self._judging = Asker(speaker, cache, rubric.choices, read, lambda stored: Verdict(*stored))
        self._critiquing = critic and Asker(critic, cache, (), lambda answer: verdicts.final_text(answer.text), str)
        self._kinds: Counter[bool] = Counter()
        self._ratings: Counter[str] = Counter()
        address = JUDGE + speaker.address + (f",critic={critic.address}" if critic else "")
        reading = {"rubric": None if rubric.text == DEFAULT else rubric.text + "\n", "rating_scale": str(rubric.scale)}
        self.recipe = Recipe(address, reading | {"pairwise": self.relative})

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._bare_name + ",pairwise" * self.relative + (f",critic={self.critic.name}" if self.critic else "")

    @property
    def fingerprint(self) -> str:  # type: ignore[override]
        critic = self.critic and self.critic.identity
        return key_of(self._speaker.identity, critic, self.rubric.text, self.rubric.scale, self.relative).hex()

    def unassisted(self) -> "Judge":
        """The same judge without its critic, under the same caps."""
        return Judge(self._bare_name, self._speaker, None, self.rubric, self.meter, self._cache)

    def again(self) -> "Judge":
        """The same judge, asked afresh."""
        twin = copy(self)
        twin._judging = replace(self._judging, draw=self._judging.draw + 1)
        twin._critiquing = self._critiquing and replace(self._critiquing, draw=twin._judging.draw)
        return twin

    def cost(self, samples: Sequence[Sample]) -> Cost:
        shown, cost = self._shown(samples)[0], Cost()
        critiques: dict[int, str] = {}
        if self._critiquing:
            rows = _rows(shown)
            known, cost = self._critiquing.known(Questions(rows, lambda row: critic_question(samples[row])))
            critiques = {row: text or _TYPICAL_CRITIQUE for row, text in zip(rows, known, strict=True)}
        return cost + self._judging.known(self._questions(samples, shown, critiques))[1]

    def outcomes(self, samples: Sequence[Sample], advance: Advance) -> list[float | Missing]:
        shown, fixtures = self._shown(samples)
        share = len(_rows(shown)) / (len(_rows(shown)) + len(shown)) if self._critiquing and shown else 0
        critiques = self._critiques(samples, _rows(shown), lambda done: advance(share * done))
        texts = {row: text for row, text in critiques.items() if isinstance(text, str)}
        found: dict[tuple[int, ...], float | Missing] = {
            rows: missing for rows in shown for row in rows if isinstance(missing := critiques.get(row), Missing)
        }
        ready = [rows for rows in shown if rows not in found]
        given = self._verdicts(self._questions(samples, ready, texts), lambda done: advance(share + (1 - share) * done))
        found.update(zip(ready, given, strict=True))
        if fixtures is None:
            return [found[row,] for row in range(len(samples))]
        if len(samples) > 1 and not any(fixtures.rivals.values()):
            raise InputError(f"{self.name} compares replies, and no prompt has two. Leave out pairwise to rate each.")
        if self.first_wins is not None:
            for (first, second), ahead in found.items():
                if first < second and isinstance(ahead, float) and isinstance(behind := found[second, first], float):
                    self.first_wins.setdefault(samples[first].prompt, []).append((ahead + behind) / 2)
        return fixtures.scores(found)  # type: ignore[arg-type]

    def preview(self, sample: Sample) -> dict[str, Any]:
        shown = [sample, replace(sample, reply=assistant("(another reply)"))][: 1 + self.relative]
        chat = self.rubric.question(shown, ["(the critique)"] * len(shown) if self.critic else ())
        asked = {"critic": [turn.as_dict() for turn in critic_question(sample)]} if self.critic else {}
        return {**asked, "judge": [turn.as_dict() for turn in chat]}

    def provenance(self) -> dict[str, Any]:
        scale = [0, 100] if self._out_of_100 else list(self.rubric.scale)
        return {
            "name": self.name,
            "kind": "judge",
            **self._speaker.facts(),
            "rubric": self.rubric.text,
            **({"rivals": RIVALS} if self.relative else {"scale": scale}),
            "critic": self.critic and self.critic.facts(),
            "verdicts": {"from_probabilities": self._kinds[True], "as_written": self._kinds[False]},
            "coverage": self.meter.facts(self.name),
        }

    def notes(self) -> list[str]:
        what = (
            f"the chance of beating one of up to {RIVALS} replies to the same prompt, asked in both orders"
            if self.relative
            else f"the judge's rating out of 100, which it uses though asked for {self.rubric.scale}"
            if self._out_of_100
            else f"the judge's rating from {self.rubric.scale}"
        )
        weighed, written = self._kinds[True], self._kinds[False]
        how = "" if not written + weighed else " Token probabilities were not given, so verdicts are as written."
        if weighed:
            but = f", except {written:,} that had none" if written else ""
            how = f" Verdicts are weighed by token probabilities{but}."
        return [f"Scores are model-labelled: {what}.{how}", *super().notes()]

    def _above(self, verdict: Verdict) -> bool:
        return self.rubric.scale == DEFAULT_SCALE and verdict.value > 10 + self.rounding

    @property
    def _out_of_100(self) -> bool:
        """Most of its ratings say so. A judge that answers the prompt's sum in place of rating it passes 100 too."""
        return (
            self._ratings["above"] > self._ratings["within"] and self._ratings["beyond"] < self._ratings["above"] / 10
        )

    def _shown(self, samples: Sequence[Sample]) -> tuple[list[tuple[int, ...]], Fixtures | None]:
        """The samples in each question, by index."""
        if not self.relative:
            return [(row,) for row in range(len(samples))], None
        fixtures = Fixtures.of(samples)
        return list(fixtures.orders()), fixtures

    def _questions(
        self, samples: Sequence[Sample], shown: Sequence[tuple[int, ...]], critiques: dict[int, str]
    ) -> Sequence[Chat]:
        def question(rows: tuple[int, ...]) -> Chat:
            return self.rubric.question([samples[row] for row in rows], [critiques[r] for r in rows if critiques])

        return Questions(shown, question)

    def _critiques(self, samples: Sequence[Sample], rows: list[int], advance: Advance) -> dict[int, str | Missing]:
        """A judge that lacks its critique is another judge, so the reply then has no score."""
        if not self._critiquing:
            return {}
        found = self._critiquing.ask(Questions(rows, lambda row: critic_question(samples[row])), advance)
        return {
            row: (Missing(f"no critique: {one.cause}") if one.cause != TOO_LONG else one)
            if isinstance(one, Missing)
            else one
            for row, one in zip(rows, found, strict=True)
        }

    def _verdicts(self, chats: Sequence[Chat], advance: Advance) -> list[float | Missing]:
        found = self._judging.ask(chats, advance)
        above = [at for at, one in enumerate(found) if isinstance(one, Verdict) and self._above(one)]
        self._ratings.update(
            within=sum(isinstance(one, Verdict) for one in found) - len(above),
            above=len(above),
            beyond=found.count(OFF_SCALE),
        )
        if above and not self._out_of_100:
            self._judging.forget([chats[at] for at in above])
            for at in above:
                found[at] = OFF_SCALE
        self._kinds.update(one.expected for one in found if isinstance(one, Verdict))
        return [one if isinstance(one, Missing) else one.value for one in found]


def with_unassisted(arms: Mapping[str, Reward]) -> dict[str, Reward]:
    """`arms`, with each judge that has a critic preceded by itself without one, unless that is an arm already."""
    present = {arm.fingerprint for arm in arms.values() if isinstance(arm, Judge)}
    found: dict[str, Reward] = {}
    for name, arm in arms.items():
        if isinstance(arm, Judge) and (alone := arm.unassisted()).fingerprint not in present:
            present.add(alone.fingerprint)
            found[UNASSISTED if len(arms) == 1 else f"{name} {UNASSISTED}"] = alone
            name = ASSISTED if len(arms) == 1 and name.startswith(JUDGE) else name
        found[name] = arm
    return found


def _rows(shown: Sequence[tuple[int, ...]]) -> list[int]:
    return list(dict.fromkeys(row for rows in shown for row in rows))
