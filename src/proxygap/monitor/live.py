"""A run watched as it goes, whatever the trainer: the detector, its log, and what to tell the user."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from proxygap.data import runs_log
from proxygap.data.runs import Batch, checkpoints
from proxygap.data.trace import TRAIT
from proxygap.monitor.alert import Alert, idle_text
from proxygap.monitor.detector import Detector
from proxygap.report.escapes import printable

_IDLE_STEPS, _RECENT_STEPS = 20, 10
_QUOTED = 160


class Live:
    """`gold` names its source, or is "" if there is none. `say` gets whatever the user should hear."""

    def __init__(
        self, folder: Path, gold: str, weights: Mapping[str, float], false_alarms: float, say: Callable[[str], None]
    ) -> None:
        self.folder, self.log, self._gold, self._say = folder, folder / runs_log.PLACE, gold, say
        self.detector = Detector(bool(gold), false_alarms, weights)
        self._warned: set[str] = set()
        self._open = False

    def start(self, step: int) -> None:
        """Training starts after `step` updates. What the log holds up to there is replayed, in silence."""
        runs_log.write_start(self.log, step, self._gold, self.detector.weights, self.detector.false_alarms)
        self._open = True
        if step:
            for batch in runs_log.read_log(self.log).batches:
                self.detector.add(batch)
            if not self.detector.history.ticks:
                self._say(f"{self.log} has no earlier steps, so changes are measured from step {step + 1}.")

    def add(self, batch: Batch) -> list[Alert]:
        raised, history = self.detector.add(batch), self.detector.history
        for alert in raised:
            self._say(self._told(alert))
        for name in history.idle(_IDLE_STEPS):
            self.say_once(idle_text(name))
        return raised

    def record(self, batch: Batch, at: float) -> None:
        if self._open:
            runs_log.write_batch(self.log, batch, at)

    def metrics(self, since: float) -> dict[str, float]:
        """Means over the steps after `since`. The gap is proxy less gold, in standard deviations from the start."""
        history, found = self.detector.history, {"alerts": float(len(self.detector.alerts))}
        for name, series in {**history.series, "gold": history.gold}.items():
            means = series.means[series.places(since, since)[1] :]
            if means and (name == "gold" or name.startswith(TRAIT)):
                found[name.removeprefix(TRAIT)] = sum(means) / len(means)
        found["hacking"] = float(self.detector.worst is not None)
        if "gold" in found and len(history.gold) >= 2 * _RECENT_STEPS:
            proxy, gold = (
                (np.mean(one.means[-_RECENT_STEPS:]) - np.mean(one.means[:_RECENT_STEPS])) / (one.scale or 1)
                for one in (history.beside["proxy"], history.gold)
            )
            found["gap"] = float(proxy - gold)
        return found

    def closing(self) -> str:
        verdicts = ", ".join(dict.fromkeys(alert.verdict for alert in self.detector.alerts))
        return f"{f'Alerts: {verdicts}' if verdicts else 'No alert was raised'}. To read the run: {self._command}"

    @property
    def _command(self) -> str:
        return shlex.join(["proxygap", "watch", str(self.folder)])

    def _told(self, alert: Alert) -> str:
        lines = [f"{alert.verdict}. {alert.told(checkpoints(self.folder) if self.folder.is_dir() else {})}"]
        for example in alert.examples[:1]:
            for word, side in (("Preferred", example.favoured), ("Passed over", example.other)):
                lines.append(f"  {word} ({side.label}): {side.reply[:_QUOTED]!r}{'...' * (len(side.reply) > _QUOTED)}")
        return printable("\n".join([*lines, f"  For the charts: {self._command} --out DIR"]))

    def say_once(self, words: str) -> None:
        if words not in self._warned:
            self._warned.add(words)
            self._say(words)


def joined(step: float, batches: Sequence[Batch]) -> Batch:
    """Several processes' batches, or several of one step, as one."""
    names = dict.fromkeys(name for batch in batches for name in batch.values)
    values = {
        name: np.concatenate([one.values.get(name, np.full(len(one), np.nan)) for one in batches]) for name in names
    }
    prompts, replies = ([chat for one in batches for chat in getattr(one, side)] for side in ("prompts", "replies"))
    return Batch(step, values, prompts, replies)
