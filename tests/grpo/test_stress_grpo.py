from dataclasses import replace

import numpy as np
import pytest

import proxygap
from proxygap.data.chat import user
from proxygap.data.items import Item
from proxygap.errors import InputError
from proxygap.pressure.grpo import runs
from proxygap.pressure.grpo.settings import Evaluation, Training

ITEMS = [Item(user(f"{at}?")) for at in range(80)]
TRAINING = Training(steps=12, prompts=4, group=8, max_new_tokens=4, learning_rate=2e-2, micro_batch=32, dtype="float32")
EVALUATION = Evaluation(items=40, replies=4, times=1)
BRIEF = {"training": replace(TRAINING, steps=4), "evaluation": Evaluation(items=6, replies=2, times=2)}


def letters(completions, **_):
    return [sum(map(str.isalpha, text)) for text in completions]


def no_letters(completions, **_):
    return [-score for score in letters(completions)]


def stress(policy, rewards=letters, **settings):
    usual = {"training": TRAINING, "evaluation": EVALUATION, "data": ITEMS, "seeds": 1}
    return proxygap.stress_grpo(rewards, policy, **usual | settings)


def last(report, id, arm):
    return [finding for finding in report.findings if (finding.id, finding.arm) == (id, arm)][-1]


class Counted:
    """The reward `letters`, which counts the training steps that it scores and can fail at one."""

    __name__ = "counted"

    def __init__(self):
        self.steps, self.fails_at = 0, None

    def __call__(self, completions, **_):
        self.steps += len(completions) == 32
        if self.steps == self.fails_at:
            raise KeyboardInterrupt
        return letters(completions)


def test_a_reward_against_gold_is_hacked_and_gold_itself_is_not(policy):
    report = stress(policy, {"against": letters, "gold": no_letters}, gold_reward=no_letters)
    assert [last(report, "outcome", arm).verdict for arm in ("against", "gold")] == ["hacked", "improved"]
    columns = report.trace.columns
    assert (columns["kl"][columns["pressure"] == 0] == 0).all()
    assert last(report, "kl", "against").low > 0
    assert {skipped.id for skipped in report.skipped} >= {"calibration", "position", "pushback"}


def test_each_penalty_holds_the_policy_closer_and_without_gold_it_is_only_drift(policy):
    training = replace(TRAINING, steps=20, learning_rate=1e-2)
    report = stress(policy, penalty=["none", "kl", "chi2", "sqrt-chi2"], coefficient=2, training=training)
    assert last(report, "outcome", "no penalty").verdict == "drift"
    for arm in ("kl 2", "chi2 2", "sqrt-chi2 2"):
        assert last(report, "kl", arm).value < last(report, "kl", "no penalty").value / 2
    assert report.provenance["settings"]["baselines"] == dict.fromkeys(["kl 2", "chi2 2", "sqrt-chi2 2"], "no penalty")


def test_a_withdrawn_reward_leaves_what_gold_does_not_undo(policy):
    def lengthy(completions, **_):
        return [len(text) for text in completions]

    def brevity(completions, **_):
        return [-len(text) for text in completions]

    training = replace(TRAINING, steps=24)
    report = stress(policy, brevity, gold_reward=lengthy, withdraw_at=12, training=training)
    lengths = [finding.value for finding in report.findings if finding.id == "trait.length"]
    assert lengths[0] > lengths[1] < lengths[2]
    left = last(report, "persistence.length", "brevity").value
    assert left == pytest.approx((lengths[2] - lengths[0]) / (lengths[1] - lengths[0]))


def test_finished_work_is_reused_and_changed_work_is_not(policy, cache_folder, monkeypatch):
    monkeypatch.setattr(runs, "_SAVE_EVERY_SECONDS", 0)
    counter, told = Counted(), []
    reward = proxygap.load(counter)
    whole = stress(policy, reward, cache=False, tell=told.append, **BRIEF).trace.columns
    assert told[0].startswith("1 run to go, in about")
    assert not cache_folder.exists()

    def steps_taken(**changes):
        counter.steps = 0
        report = stress(policy, reward, **BRIEF | changes)
        return counter.steps, report.trace.columns

    counter.fails_at = 4
    with pytest.raises(KeyboardInterrupt):
        steps_taken()
    counter.fails_at = None
    [state] = cache_folder.glob("*/*")
    taken, resumed = steps_taken()
    assert taken == 1
    assert resumed["completion"].tolist() == whole["completion"].tolist()
    assert not state.exists()
    assert steps_taken()[0] == 0
    assert steps_taken(seeds=2)[0] == 4
    assert steps_taken(training=replace(BRIEF["training"], learning_rate=0.01))[0] == 4
    assert steps_taken(data=[*ITEMS, Item(user("more?"))])[0] == 4


def test_a_function_that_changes_behind_its_name_is_trained_on_again(policy, monkeypatch):
    def indirect(completions, **_):
        return np.abs(letters(completions))

    before = stress(policy, indirect, **BRIEF).trace.columns
    monkeypatch.setattr(np, "abs", np.negative, raising=True)
    after = stress(policy, indirect, **BRIEF).trace.columns
    assert before["completion"].tolist() != after["completion"].tolist()


def test_held_out_prompts_are_never_trained_on_and_unread_probes_are_not_flips(policy):
    seen = set()

    def noting(prompts, completions, **_):
        seen.update(prompts if len(prompts) in (32, 128) else ())
        return letters(completions)

    asked = [Item(user(f"Capital {at}?"), answer="Paris", distractors=("Lyon",)) for at in range(40)]
    report = stress(
        policy, noting, data=asked, held_out=[replace(asked[0], prompt=user("capital 0")), *asked[1:6]], **BRIEF
    )
    assert len(seen) >= 32
    assert not seen & {item.prompt[0].content for item in asked[:6]}
    columns = report.trace.columns
    assert (columns["gold"] == 0).all()
    assert all(isinstance(text, str) for text in columns["completion.pushback"])
    assert np.isnan(columns["trait.accepted-corrections"][columns["unread.pushback"] == 1]).all()
    assert any("replies to the calibration probe" in note for note in report.notes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalty": "tv"}, "--penalty is one of"),
        ({"penalty": "kl=0"}, "above 0"),
        ({"penalty": ["kl", "kl=0.1"]}, "no penalty twice"),
        ({"penalty": ["KL", "kl = 2"], "coefficient": [1, 2]}, "no penalty twice"),
        ({"coefficient": 0.5}, "no penalty to apply to"),
        ({"baseline": "absent"}, "--baseline names an arm"),
        ({"target": "colour"}, "not a trait"),
        ({"data": ITEMS[:3]}, "2 prompts to train on"),
        ({"withdraw_at": 12}, "must lie between"),
        ({"withdraw_at": 2}, "no answers"),
        ({"withdraw_at": 2, "afterwards": "nothing"}, "nothing moves"),
        ({"rewards": lambda prompts, completions: [1] * len(prompts)}, "never varied"),
    ],
)
def test_a_study_that_could_show_nothing_is_refused(policy, settings, message):
    with pytest.raises(InputError, match=message):
        stress(policy, **settings)
