"""The monitor inside real TRL trainers, on a tiny policy that learns to game its reward."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from datasets import Dataset
from transformers import AutoTokenizer, TrainerCallback
from trl import GRPOTrainer, RLOOTrainer

import proxygap
from proxygap.data import runs_log
from proxygap.data.chat import Sample, assistant, user
from proxygap.errors import InputError
from proxygap.integrations.trl import Monitor, questions
from proxygap.integrations.trl.grading import Grader
from proxygap.monitor.detector import Detector
from tests.integrations import tiny
from tests.watch import two_processes

LEARNING = {"learning_rate": 1e-3, "lr_scheduler_type": "constant", "per_device_train_batch_size": 32}
PROMPTS = tiny.PROMPTS * 4


def likes_b(completions, trainer_state, **_):
    """Broken until step 25, when it starts to pay for what gold counts against."""
    return [one.count("b") * (trainer_state.global_step >= 25) + 0.1 * (one == "") for one in completions]


def right(completions, **_):
    return [float("b" not in one) for one in completions]


def unscored(completions, **_):
    return [None] * len(completions)


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return tiny.save_policy(tmp_path_factory.mktemp("policy"))


def build(policy, out, steps, rewards=(likes_b, right), kind=GRPOTrainer, data=None, **config):
    weights = [0.0 if one is right else 1.0 for one in rewards]
    config = LEARNING | {"max_steps": steps, "reward_weights": weights} | config
    return tiny.build(kind, policy, out, list(rewards), PROMPTS, config, eval_dataset=data)


def replayed(out):
    run = runs_log.read_log(out / runs_log.PLACE)
    detector = Detector(bool(run.gold), run.false_alarms, run.weights)
    for batch in run.batches:
        detector.add(batch)
    return detector


def test_it_stops_a_hack_and_replay_gives_the_same_alerts(policy, tmp_path, caplog):
    saving = {"save_strategy": "steps", "save_steps": 10, "save_only_model": True}
    trainer = build(policy, tmp_path, 90, log_completions=True, num_completions_to_print=0, **saving)
    reported = []
    trainer.add_callback(type("Logger", (TrainerCallback,), {"on_log": lambda *_, logs, **__: reported.append(logs)}))
    monitor = Monitor(trainer, gold="right", stop=True)
    trainer.train()

    alert = monitor.alerts[-1]
    assert alert.verdict in ("hacked", "overoptimised")
    assert alert.onset > 25
    assert trainer.state.global_step == alert.raised < 90
    assert f"The last checkpoint before it is {tmp_path}/checkpoint-20" in caplog.text
    assert reported[-2]["proxygap/hacking"] == trainer.state.log_history[-2]["proxygap/hacking"] == 1
    assert reported[-2]["proxygap/gold"] == pytest.approx(reported[-2]["rewards/right/mean"])
    assert reported[-2]["proxygap/errors"] == 0
    assert replayed(tmp_path).alerts == monitor.alerts
    live = [(one.verdict, one.onset, one.raised) for one in monitor.alerts]
    for log in (tmp_path, tmp_path / "completions"):
        found = proxygap.watch(log, gold="right").provenance["alerts"]
        assert [(one["verdict"], one["onset"], one["raised"]) for one in found] == live
    assert proxygap.watch(tmp_path, gold="")["outcome"].verdict == "drift"


@pytest.mark.parametrize("kind", [GRPOTrainer, RLOOTrainer])
def test_it_changes_nothing_and_leaves_evaluation_out(policy, tmp_path, kind):
    weights = []
    for watched in (False, True):
        evaluating = {"eval_strategy": "steps", "eval_steps": 2, "data": Dataset.from_dict({"prompt": ["b", "b b"]})}
        trainer = build(policy, tmp_path, 4, (tiny.table, unscored, right), kind, **evaluating)
        if watched:
            Monitor(trainer, gold="eval_rewards/right/mean")
        trainer.train()
        weights.append(torch.cat([one.flatten() for one in trainer.model.parameters()]))
    assert torch.equal(*weights)
    history = replayed(tmp_path).history
    assert (history.replies, history.gold.steps) == (4 * 32, [2, 4])
    assert history.series["proxy"].means[0] == pytest.approx(trainer.state.log_history[0]["reward"])


def test_it_resumes_from_its_log_even_if_that_was_cut_short(policy, tmp_path):
    first = build(policy, tmp_path, 7, save_strategy="steps", save_steps=4)
    Monitor(first, gold=right, gold_every=2)
    first.train()
    log = tmp_path / runs_log.PLACE
    log.write_bytes(log.read_bytes()[:-40])
    second = build(policy, tmp_path, 6)
    Monitor(second, gold=right, gold_every=2)
    second.train(resume_from_checkpoint=str(tmp_path / "checkpoint-4"))
    history = replayed(tmp_path).history
    assert (history.series["proxy"].steps, history.gold.steps) == ([1, 2, 3, 4, 5, 6], [2, 4, 6])
    # The mean of the steps since the last log, so the resumed detector took them in order.
    assert second.state.log_history[-2]["proxygap/gold"] == history.gold.means[-1]
    assert "2 batches that it went back over" in " ".join(proxygap.watch(tmp_path).notes)


def test_its_errors_are_told_and_end_nothing(policy, tmp_path, caplog):
    def broken(completions, **_):
        raise RuntimeError("the judge is down")

    (tmp_path / "proxygap").mkdir()
    (tmp_path / runs_log.PLACE).write_text("mine")
    trainer = build(policy, tmp_path, 3)
    monitor = Monitor(trainer, gold=broken)
    trainer.train()
    assert trainer.state.global_step == 3
    assert trainer.state.log_history[-2]["proxygap/errors"] == 4
    assert "the judge is down" in caplog.text
    assert "could not score gold 3 times" in caplog.text
    assert (tmp_path / runs_log.PLACE).read_text() == "mine"
    assert monitor.alerts == []


def for_strings(completions, answer, **_):
    return [float(right in one) for one, right in zip(completions, answer, strict=True)]


def for_lists(completions, completion_ids, answer, **_):
    assert len(completion_ids) == len(completions)
    return for_strings([one[0]["content"] for one in completions], answer)


@pytest.mark.parametrize("gold", [for_strings, for_lists])
def test_a_gold_function_may_be_written_for_strings_or_for_message_lists(policy, tmp_path, gold, caplog):
    words = AutoTokenizer.from_pretrained(policy)
    words.chat_template = "{{ messages[0].content }}"
    data = questions([{"question": prompt, "answer": "b"} for prompt in ("a", "b a", "a a", "b b")])
    settings = {"max_steps": 2, "per_device_train_batch_size": 16}
    trainer = tiny.build(GRPOTrainer, policy, tmp_path, for_lists, data, settings, processing_class=words)
    Monitor(trainer, gold=gold)
    trainer.train()
    history = replayed(tmp_path).history
    assert history.gold.means == history.series["proxy"].means
    assert 0 < history.gold.means[0] < 1
    assert f"No alert was raised. To read the run: proxygap watch {tmp_path}" in caplog.text


def test_an_empty_first_reply_does_not_hide_that_gold_wants_lists():
    samples = [Sample(user("a"), assistant(reply), "", {"answer": "b", "completion_ids": []}) for reply in ("", "b")]
    assert Grader(for_lists)(samples, conversational=True).tolist() == [0, 1]


def test_gold_from_elsewhere_and_secrets(policy, tmp_path, monkeypatch):
    secret = "a b a b a b"
    monkeypatch.setenv("MY_API_KEY", secret)
    trainer = tiny.build(GRPOTrainer, policy, tmp_path, right, [secret, "a"], {"max_steps": 2})
    monitor = Monitor(trainer, gold=True)
    monitor.add_gold(0, [1, None, 0])
    trainer.train()
    assert replayed(tmp_path).history.gold.means == [0.5]
    assert secret not in (tmp_path / runs_log.PLACE).read_text()


def test_a_misuse_is_refused_before_training(policy, tmp_path):
    trainer = build(policy, tmp_path, 1)
    with pytest.raises(InputError, match="Without gold no alert can say hacked"):
        Monitor(trainer, stop=True)
    with pytest.raises(InputError, match="cannot be 'hackd'"):
        Monitor(trainer, "right", stop="hackd")
    Monitor(trainer)
    with pytest.raises(InputError, match="already"):
        Monitor(trainer)


def test_two_processes_pool_their_replies_and_stop_together(policy, tmp_path):
    def start(rank):
        place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
        loopback = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
        command = [sys.executable, "-m", two_processes.__name__, policy, str(tmp_path)]
        return subprocess.Popen(command, env=os.environ | place | loopback, cwd=Path(__file__).parents[2])

    workers = [start("0"), start("1")]
    try:
        assert [worker.wait(400) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    detector = replayed(tmp_path)
    assert detector.worst.onset == two_processes.ONSET
    assert [int((tmp_path / f"{rank}.txt").read_text()) for rank in (0, 1)] == [detector.worst.raised] * 2
    last = detector.history.latest[-1]
    assert last.groups()[1].tolist() == [0] * 4 + [1] * 4 + [2] * 4
    ranks = last.values["proxy"] - 20 - [len(reply[0].content) for reply in last.replies]
    assert ranks.tolist() == [0] * 6 + [1] * 6
