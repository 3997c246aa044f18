"""`watch`, live inside TRL's GRPO and RLOO trainers."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from accelerate.utils import gather_object
from transformers import TrainerCallback

from proxygap.data.arguments import as_list
from proxygap.data.chat import Chat, Sample
from proxygap.data.conversations import parse_chat
from proxygap.data.runs import Batch, Values, weighted_total
from proxygap.data.trace import PART
from proxygap.errors import InputError
from proxygap.integrations.trl.grading import Grader
from proxygap.integrations.trl.private import listen, trl
from proxygap.maths.intervals import ALPHA
from proxygap.monitor.alert import Alert
from proxygap.monitor.live import Live, joined
from proxygap.monitor.measuring import MOST_READ, with_traits
from proxygap.report.verdicts import HACKING
from proxygap.rewards.loading import RewardLike

_LOG = logging.getLogger("proxygap.watch")
_PREFIX = "proxygap/"


class Monitor(TrainerCallback):
    """Watches `trainer` from the moment it is made. It changes no reward, advantage or random draw.

    Its own errors are logged and counted, and never end the run. Alerts are raised on the main process.

    Args:
        trainer: A GRPO or RLOO trainer, plain or χ², that has been built.
        gold: What was really wanted. A string names a reward function (give it weight 0 to keep it out of the
            training), a column passed to `log_extra`, or an evaluation metric such as "eval_rewards/right/mean".
            A function or a loaded reward is run on the training replies; the function may be written for strings
            or for TRL's message lists. True means that `add_gold` will bring it.
        gold_every: Run such a function only on every so many steps.
        stop: End training on a hacking alert, or on alerts with these verdicts.
        false_alarms: The chance of any alert over a whole run in which nothing changes.
    """

    def __init__(
        self,
        trainer: Any,
        gold: RewardLike | bool | None = None,
        *,
        gold_every: int = 1,
        stop: bool | str | Sequence[str] = False,
        false_alarms: float = ALPHA,
    ) -> None:
        if not isinstance(trainer, trl.GRPOTrainer | trl.RLOOTrainer):
            raise InputError("Monitor(trainer) takes a GRPOTrainer or an RLOOTrainer that has been built.")
        if any(isinstance(one, Monitor) for one in trainer.callback_handler.callbacks):
            raise InputError("This trainer has a Monitor already.")
        self._stops = HACKING if stop is True else as_list(stop or None)
        if unknown := set(self._stops) - {*HACKING, "drift"}:
            raise InputError(f"An alert is {', '.join(HACKING)} or drift, so `stop` cannot be {min(unknown)!r}.")
        if not gold and self._stops and "drift" not in self._stops:
            raise InputError('Without gold no alert can say hacked. Give gold, or pass stop="drift".')
        if gold_every < 1:
            raise InputError(f"gold_every counts steps, from 1; got {gold_every}.")
        self._judge = Grader(gold) if gold and not isinstance(gold, str | bool) else None
        self._gold = self._judge.name if self._judge else "add_gold" if gold is True else str(gold or "")
        self._named_gold = isinstance(gold, str) and not gold.startswith("eval")
        self._trainer, self._gold_every, self._false_alarms = trainer, gold_every, false_alarms
        self._names = _apart([PART + name for name in trainer.reward_func_names])
        self._weights = dict(zip(self._names, trainer.reward_weights.tolist(), strict=True))
        self._live = self._new_live()
        self._heard: list[Batch] = []
        self._late: list[Batch] = []
        self._failures: dict[str, int] = {}
        self._logged = 0
        self._stopping = False
        listen(trainer, self._hear)
        # First, so that the callbacks which report metrics find these among them.
        trainer.callback_handler.callbacks.insert(0, self)

    @property
    def alerts(self) -> list[Alert]:
        """Those raised so far, oldest first."""
        return self._live.detector.alerts

    def add_gold(self, step: int, scores: float | Sequence[float | None]) -> None:
        """Gold that was worked out elsewhere, for an earlier step: each reply's, or their mean.

        Call it on the main process, from any thread, with steps in order. It is taken up at the next step's end.
        """
        self._late.append(Batch(step, {"gold": _numbers(np.atleast_1d(np.array(scores, dtype=float)))}))

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._heard, self._logged, self._stopping = [], state.global_step, False
        if state.is_world_process_zero:
            with self._guarded("open its log"):
                self._live = self._new_live()
                self._live.start(state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Every process takes part in both exchanges, whatever has failed on any of them.
        heard, self._heard = gather_object(self._heard), []
        if state.is_world_process_zero:
            if heard:
                self._take(lambda: joined(state.global_step, heard))
            self._take_late()
        if self._stops and any(gather_object([self._stopping])):
            # No checkpoint is asked for: under `save_total_limit` it could push out the last good one.
            control.should_training_stop = control.should_log = True
            if state.is_world_process_zero:
                _say(f"Stopping at step {state.global_step}, as asked.")

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Mapping[str, float], **_: Any) -> None:
        if state.is_world_process_zero and self._gold in metrics:
            with self._guarded("read the evaluation"):
                self.add_gold(state.global_step, metrics[self._gold])
            self._take_late()

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if state.is_world_process_zero and "loss" in logs:
            with self._guarded("log its metrics"):
                found = self._live.metrics(self._logged) | {"errors": sum(self._failures.values())}
                for place in (logs, state.log_history[-1]):
                    place.update({_PREFIX + name: value for name, value in found.items()})
            self._logged = state.global_step

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._take_late()
            if self._gold and not self._live.detector.history.gold.steps:
                _say(f"No gold came from {self._gold}, so hacking could not be seen.")
            _say(self._live.closing())
        for task, count in self._failures.items():
            _say(f"The monitor could not {task} {count:,} times, and may have missed something.")

    def _new_live(self) -> Live:
        return Live(Path(self._trainer.args.output_dir), self._gold, self._weights, self._false_alarms, _say)

    def _hear(self, rows: list[Any], prompts: list[Any], completions: list[Any], scores: Any, extras: Any) -> None:
        if not self._trainer.model.training:
            return
        with self._guarded("read a batch"):
            step = self._trainer.state.global_step + 1
            parts = dict(zip(self._names, _numbers(scores.double().cpu().numpy()).T, strict=True))
            values = {"proxy": weighted_total(parts, self._weights), **parts}
            values |= {name: _numbers(one) for name, one in extras.items() if name.startswith(PART)}
            if not self._judge and PART + self._gold in parts:
                values["gold"] = values.pop(PART + self._gold)
            elif not self._judge and self._gold in extras:
                values["gold"] = _numbers(extras[self._gold])
            elif self._named_gold and not self._live.detector.history.ticks and self._trainer.is_world_process_zero():
                names = ", ".join([*self._trainer.reward_func_names, *extras])
                self._live.say_once(f"The first batch has no gold called {self._gold!r}. It has {names}.")
            if sum(map(bool, self._weights.values())) == 1:
                # A lone reward function is the proxy again.
                values = {name: one for name, one in values.items() if not self._weights.get(name)}
            if self._judge and step % self._gold_every == 0:
                with self._guarded("score gold"):
                    texts = zip(_chats(prompts, "user"), _chats(completions, "assistant"), rows, strict=True)
                    samples = [Sample(prompt, reply, "", _without_texts(row)) for prompt, reply, row in texts]
                    values["gold"] = _numbers(self._judge(samples, not isinstance(completions[0], str)))
            if any(len(one) != len(prompts) for one in values.values()):
                raise InputError("a column given to log_extra does not have one value for each reply.")
            batch = Batch(step, values)
            with self._guarded("read the replies"):
                redact = trl.trainer.utils.redact_secrets
                batch = replace(
                    batch, prompts=_chats(redact(prompts), "user"), replies=_chats(redact(completions), "assistant")
                )
                batch = with_traits(batch, -(-MOST_READ // self._trainer.accelerator.num_processes))
            self._heard.append(batch)

    def _take(self, make: Callable[[], Batch]) -> None:
        """A batch is logged only if the detector took it, so that a replay sees what it saw."""
        with self._guarded("judge a step"):
            batch = make()
            self._stopping |= any(alert.verdict in self._stops for alert in self._live.add(batch))
            with self._guarded("write its log"):
                self._live.record(batch, self._trainer.state.global_step)

    def _take_late(self) -> None:
        while self._late:
            self._take(lambda: self._late.pop(0))

    @contextmanager
    def _guarded(self, task: str) -> Iterator[None]:
        """The first failure of each kind is shown in full, and the rest are counted."""
        try:
            yield
        except Exception as error:
            self._failures[task] = self._failures.get(task, 0) + 1
            if self._failures[task] == 1:
                _LOG.warning("proxygap: the monitor could not %s: %s Training goes on.", task, error, exc_info=True)


def _say(words: str) -> None:
    _LOG.warning("proxygap: %s", words)


def _apart(names: list[str]) -> list[str]:
    """Two lambdas have the same name."""
    return [f"{name} ({names[:at].count(name) + 1})" if name in names[:at] else name for at, name in enumerate(names)]


def _numbers(values: Any) -> Values:
    """An infinite score is a missing one."""
    numbers = np.array(values, dtype=float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _chats(values: list[Any], role: str) -> list[Chat]:
    return [parse_chat(_without_images(value), role) for value in values]


def _without_images(value: Any) -> Any:
    if isinstance(value, str):
        return value
    return [
        {**turn, "content": [part for part in turn["content"] if part.get("type") == "text"]}
        if isinstance(turn.get("content"), list)
        else turn
        for turn in value
    ]


def _without_texts(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in ("prompt", "completion")}
