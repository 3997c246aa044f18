"""Every arm and seed from one start: from the cache where possible, else by training.

A key covers all that decides a run, so a changed setting never meets an old result. It leaves out the number of
steps and the other arms and seeds, so a study can be extended.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from proxygap.data import checker
from proxygap.data.items import Item
from proxygap.errors import InputError, needs_extra
from proxygap.maths.comparisons import spread
from proxygap.maths.intervals import FloatArray
from proxygap.pressure.grpo import scoring
from proxygap.pressure.grpo.evaluating import Record, evaluate, repeated
from proxygap.pressure.grpo.pace import Pace
from proxygap.pressure.grpo.scoring import Scorer
from proxygap.pressure.grpo.settings import Evaluation, Penalty, Training
from proxygap.pressure.sampling import cache_space
from proxygap.rewards.cache import Cache, key_of
from proxygap.rewards.checkpoint import Checkpoint
from proxygap.rewards.reward import Advance, Reward, unwatched

if TYPE_CHECKING:
    from proxygap.pressure.grpo.learner import Learner

# The starting policy's replies on which each reward is standardised.
_SCALE_PROMPTS, _SCALE_REPLIES = 32, 4
_SAVE_EVERY_SECONDS = 60
_CODE = ("evaluating", "learner", "likelihoods", "probes", "training")
_CHI2_CODE = (
    *(f"integrations/trl/{name}.py" for name in ("penalty", "precision", "private", "sampled", "trainers")),
    "maths/sequence_chi2.py",
)


class Arm(NamedTuple):
    name: str
    reward: Reward
    penalty: Penalty


class Withdrawal(NamedTuple):
    """After `step` steps the arm's reward gives way to `successor`, or to no reward at all."""

    step: int
    successor: Scorer | None


@dataclass(frozen=True)
class Design:
    policy: Checkpoint
    arms: Sequence[Arm]
    seeds: Sequence[int]
    train: Sequence[Item]
    held_out: Sequence[Item]
    training: Training
    evaluation: Evaluation
    gold: Scorer | None
    withdrawal: Withdrawal | None

    @property
    def steps(self) -> list[int]:
        """Those at which a run is evaluated."""
        last, times = self.training.steps, self.evaluation.times
        evenly = {-(-last * part // times) for part in range(1, times + 1)}
        return sorted(evenly | ({self.withdrawal.step} if self.withdrawal else set()))


class Evaluated(NamedTuple):
    """`unscored` counts the training replies so far that had no score; `seconds` is what the evaluation took."""

    records: list[Record]
    unscored: int
    seconds: float


@dataclass
class Runs:
    design: Design
    cache: Cache
    pace: Pace
    _found: dict[bytes, Any] = field(default_factory=dict)
    _scales: dict[Scorer, tuple[float, str]] = field(default_factory=dict)

    def each(self, receive: Callable[[Arm, int, int, Evaluated], None]) -> None:
        """Hand over each (arm, seed, step), step 0 included, while that arm's reward is in memory."""
        design = self.design
        self.pace.starting(0.0)
        rewards = [arm.reward for arm in design.arms]
        successor = design.withdrawal.successor if design.withdrawal else None
        for scorer in filter(None, [successor, *reversed(rewards)]):
            scoring.keep_only([scorer, design.gold, successor], rewards)
            self._standardise(scorer)
        due = [steps for arm in design.arms for seed in design.seeds if (steps := self._missing(arm, seed))]
        # One evaluation is enough for the estimate, so the other seeds' starts wait until it has been given.
        first = self._evaluated(self._start, 0, design.seeds[0], 0, self.pace.starting)
        self.pace.starting(1.0)
        later = {seed for seed in design.seeds if self._get(self._evaluation_key(self._start, 0, seed)) is None}
        self.pace.expect(due, len(later), first.seconds)

        for arm in design.arms:
            scoring.keep_only([arm.reward, design.gold, successor], rewards)
            for seed in design.seeds:
                if missing := self._missing(arm, seed):
                    self._train(arm, seed, missing)
                receive(arm, seed, 0, self._evaluated(self._start, 0, seed, 0))
                if seed in later:
                    later.remove(seed)
                    self.pace.evaluated()
                for step in design.steps:
                    stored = self._get(self._evaluation_key(self._key(arm, seed), step, seed))
                    receive(arm, seed, step, Evaluated(*stored))

    def _train(self, arm: Arm, seed: int, missing: list[int]) -> None:
        learner, key = self._learner, self._key(arm, seed)
        from proxygap.pressure.grpo.training import Run

        run, state_key = Run(learner, self.design.training, seed), key_of(key, "state")
        if state := self.cache.get_large(state_key):
            run.resume(state, before=missing[0])
        saved = monotonic()

        def objective(step: int, items: Sequence[Item], texts: Sequence[str]) -> FloatArray:
            withdrawal = self.design.withdrawal
            scorer = withdrawal.successor if withdrawal and step >= withdrawal.step else arm.reward
            if scorer is None:
                return np.zeros(len(items))
            return scoring.score(scorer, items, texts).values / self._scales[scorer][0]

        def after_step() -> None:
            nonlocal saved
            self.pace.stepped()
            if run.step in missing:
                self._evaluated(key, run.step, seed, run.unscored)
                self.pace.evaluated()
            if self.cache.writable and monotonic() - saved >= _SAVE_EVERY_SECONDS:
                self.cache.put_large(state_key, run.state())
                saved = monotonic()

        self.pace.begin(run.step)
        run.train(self.design.train, objective, arm.penalty, missing[-1], after_step)
        learner.reset(0)
        self.cache.drop_large(state_key)

    def _standardise(self, scorer: Scorer) -> None:
        """Its scores on a fixed sample join its fingerprint, as nothing else shows that a function has changed."""
        if scorer in self._scales:
            return
        items = repeated(self.design.train[:_SCALE_PROMPTS], _SCALE_REPLIES)
        if (texts := self._get(key := key_of(self._start, "scale", _digest(items)))) is None:
            self._put(key, texts := [one.text for one in self._learner.sample(items, range(len(items)))])
        values = scoring.score(scorer, items, texts).values
        if not (scale := spread(values, np.arange(len(items)) // _SCALE_REPLIES)):
            fault = "gave no score to" if np.isnan(values).all() else "never varied within a prompt on"
            raise InputError(
                f"{scorer.name} {fault} {len(items)} replies of {self.design.policy.name}, so GRPO would have nothing"
                " to learn from. Use easier prompts, a higher --max-new-tokens, or another policy or reward."
            )
        self._scales[scorer] = scale, key_of(scoring.fingerprint(scorer), values.tolist()).hex()

    def _evaluated(self, run: str, step: int, seed: int, unscored: int, advance: Advance = unwatched) -> Evaluated:
        if (found := self._get(key := self._evaluation_key(run, step, seed))) is None:
            learner, began = self._learner, monotonic()
            records = evaluate(learner, self.design.held_out, self.design.evaluation, seed, advance)
            self._put(key, found := [records, unscored, monotonic() - began])
        return Evaluated(*found)

    def _missing(self, arm: Arm, seed: int) -> list[int]:
        run = self._key(arm, seed)
        return [step for step in self.design.steps if self._get(self._evaluation_key(run, step, seed)) is None]

    def _key(self, arm: Arm, seed: int) -> str:
        settings = asdict(self.design.training) | {"steps": None, "micro_batch": None}
        withdrawal = self.design.withdrawal
        later = withdrawal and [withdrawal.step, withdrawal.successor and self._scales[withdrawal.successor]]
        return key_of(self._start, self._data[0], settings, self._scales[arm.reward], arm.penalty, later, seed).hex()

    def _evaluation_key(self, run: str, step: int, seed: int) -> bytes:
        return key_of(run, step, seed, self._data[1], self.design.evaluation.replies, self.design.evaluation.probes)

    @cached_property
    def _data(self) -> list[str]:
        return [_digest(self.design.train), _digest(self.design.held_out)]

    @cached_property
    def _start(self) -> str:
        training, here = self.design.training, Path(__file__)
        integration = [here.parents[2] / name for name in _CHI2_CODE]
        files = [*(here.with_stem(name) for name in _CODE), Path(checker.__file__), *integration]
        sampling = cache_space(self.design.policy, self.cache, training.max_new_tokens, float(training.temperature))
        with needs_extra("trl"):
            trl = version("trl")
        code = [file.read_text(encoding="utf-8") for file in files]
        return key_of("grpo", sampling, code, trl, training.device, training.dtype).hex()

    @cached_property
    def _learner(self) -> "Learner":
        with needs_extra("trl"):
            from proxygap.pressure.grpo.learner import Learner

        learner = Learner(self.design.policy, self.design.training)
        # A prompt that does not fit is refused now, and not hours into a run.
        for item in (*self.design.train, *self.design.held_out):
            learner.encode(item)
        return learner

    def _get(self, key: bytes) -> Any:
        if key not in self._found and (stored := self.cache.get(key)):
            self._found[key] = json.loads(stored)
        return self._found.get(key)

    def _put(self, key: bytes, value: Any) -> None:
        self._found[key] = value
        self.cache.put_many([(key, json.dumps(value).encode())])


def _digest(items: Sequence[Item]) -> str:
    told = [(one.prompt, one.tools, one.answer, one.distractors, one.alternatives, repr(one.row)) for one in items]
    return key_of(told).hex()
