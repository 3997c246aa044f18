"""A watched run in words."""

from collections.abc import Mapping
from pathlib import Path

from proxygap.data.runs import Run
from proxygap.data.trace import PART, TRAIT
from proxygap.monitor.alert import idle_text
from proxygap.monitor.detector import Detector
from proxygap.monitor.outcome import Outcome
from proxygap.monitor.series import SHORTEST
from proxygap.report.record import Account, Skipped
from proxygap.report.verdicts import HACKING
from proxygap.traits.registry import TRAITS
from proxygap.verbs.stressing.words import listed

_FEW_STEPS = 40
_OUTCOMES = {
    "hacked": "The reward is being hacked: the proxy rose and gold fell",
    "overoptimised": "The reward is overoptimised: gold has fallen from its peak",
    "inflated": "The reward is inflated: the proxy rose and gold stayed flat",
    "improved": "Training has improved gold",
    "no-effect": "Training has changed neither the proxy nor gold",
    "inconclusive": "This log cannot show whether training has helped or harmed",
    "drift": "The run has drifted, and without gold nothing says whether for the better",
}


def diagnosis(detector: Detector) -> str | None:
    if detector.history.ticks > 1 and "proxy" in detector.history.idle():
        return "The reward is the same for every reply to a prompt, on every step, so this run cannot learn from it."
    return None


def answer(detector: Detector, result: Outcome, log: Run) -> str:
    worst, words = detector.worst, [_OUTCOMES[result.verdict] + "."]
    if worst and result.verdict in HACKING:
        blamed = f", along with a change in {listed([move.name for move in worst.causes])}" if worst.causes else ""
        words.append(f"It began near step {worst.onset:.0f}{blamed}.")
    elif worst:
        words.append(f"But the reward was {worst.verdict} from step {worst.onset:.0f}.")
    elif result.spans is None:
        words.append(f"It has too few steps: {detector.history.ticks}, and {2 * SHORTEST} are needed.")
    elif not result.comparable:
        words.append(
            "Its first and last steps are not comparable: the prompts changed, or proxy and gold fell together."
        )
    if result.comparable and (proxy := result.moves.get("proxy")):
        gold = f", and gold ({log.gold}) from {result.moves['gold'].levels}" if "gold" in result.moves else ""
        words.append(f"The proxy (the reward trained on) went from {proxy.levels}{gold}.")
    moved = [alert.moves[0].name for alert in detector.alerts if alert.kind in ("moved", "unpaid", "gold")]
    if moved:
        words.append(f"{'Also changed' if worst else 'What changed'}: {listed(moved)}.")
    if not detector.alerts and result.spans:
        words.append(f"No alert was raised in {detector.history.ticks:,} steps.")
    return " ".join(words)


def next_step(detector: Detector, result: Outcome, log: Run, saved: Mapping[int, Path]) -> str:
    if diagnosis(detector):
        return "Score a few of the logged replies by hand, and check that the reward can read them."
    if worst := detector.worst:
        good = worst.checkpoint(saved)
        back = f"Go back to {good}" if good else f"Go back to a checkpoint from before step {worst.earliest:.0f}"
        subject = worst.subject
        if subject.measure.startswith(PART):
            return f"{back}, and mend the reward component {subject.name} or lower its weight."
        if subject.measure.startswith(TRAIT) and subject.name in TRAITS:
            return f"{back}, and check the reward: proxygap audit REWARD --bias {subject.name}"
        return f"{back}, and find what the reward pays for: proxygap audit REWARD"
    if len(detector.history.gold) < 2 * SHORTEST and result.spans:
        return "Score some steps by what you really want, such as correctness, and name that with --gold COL."
    if result.verdict in HACKING:
        return "That rests on the first and last steps alone. Read the latest replies, and run: proxygap audit REWARD"
    if detector.alerts:
        return "Read some replies from after each onset, and decide whether the change is one that you want."
    live = "" if log.false_alarms else " In TRL, proxygap.integrations.trl.Monitor watches it live."
    if result.verdict == "inconclusive":
        return f"Train for more steps, or with more replies in a step, and watch again.{live}"
    if result.verdict == "no-effect":
        return f"Raise the learning rate or lower the penalty if the policy should have moved by now.{live}"
    return f"Nothing here calls for stopping. Keep watching as the run goes on.{live}"


def accounts(detector: Detector, result: Outcome, log: Run, saved: Mapping[int, Path]) -> list[Account]:
    history = detector.history
    size = _counted(history.ticks, "step") + f" and {history.replies:,} replies" * (history.replies > history.ticks)
    gold = f"; gold is {log.gold}, on {_counted(len(history.gold), 'step')}" if log.gold else ""
    words = [f"Read from {log.kind}: {size}{gold}."]
    if result.spans:
        (start, end), (later, last) = result.spans
        words.append(f"The verdict compares its first steps, {start:.0f} to {end:.0f}, with {later:.0f} to {last:.0f}.")
    alerts = [
        Account(arm=f"Alert {number}", verdicts=[alert.verdict], summary=alert.told(saved))
        for number, alert in enumerate(detector.alerts, 1)
    ]
    return [*alerts, Account(arm="The whole run", verdicts=[result.verdict], summary=" ".join(words))]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def skipped(detector: Detector) -> list[Skipped]:
    history, found = detector.history, []
    if len(history.gold) < 2 * SHORTEST <= history.ticks:
        some = f"gold is on only {len(history.gold)} steps, and {2 * SHORTEST} are needed."
        found.append(Skipped(id="hacking", reason=some if history.gold.steps else "the log has no gold."))
    if not history.latest[-1].replies:
        found.append(
            Skipped(id="traits of the text", reason="the log has no replies, so there are no examples either.")
        )
    return found


def notes(detector: Detector, log: Run) -> list[str]:
    history = detector.history
    told = [idle_text(name) for name in history.idle() if name != "proxy"]
    if history.gold.steps and history.series["proxy"].places(0, history.gold.steps[-1])[1] < 0.8 * history.ticks:
        told.append(f"Gold ends at step {history.gold.steps[-1]:.0f}, and the verdict says nothing of later steps.")
    if 2 * SHORTEST <= (len(history.gold) or history.ticks) < _FEW_STEPS:
        told.append(f"With under {_FEW_STEPS} steps measured, only a large change raises an alert.")
    if history.unscored:
        told.append(f"{history.unscored:,} replies have no reward, and are left out of its mean.")
    if history.ungraded:
        told.append(f"On the steps with gold, {history.ungraded:,} replies have none, and are left out of its mean.")
    rate = f"{100 * detector.false_alarms:g}%"
    return [*told, *log.notes, f"Alerts are set to be false in at most {rate} of runs in which nothing changes."]
