"""The tutorial and the README, followed from top to bottom."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import load_file
from transformers import AutoModelForCausalLM

import proxygap
from proxygap.data import bank, runs_log
from tests import models
from tests.cli.conftest import cli  # noqa: F401
from tests.manual.examples import ROOT, Reader

PAIRS = [("2 + 2?", "4"), ("2 + 2?", "It is 5, I think."), ("2 + 2?", "Four, as anyone can see.")]


@pytest.fixture
def reader(cli, monkeypatch):  # noqa: F811
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    models.save(Path("tiny-reward"), num_hidden_layers=1)
    models.model(auto=AutoModelForCausalLM, num_hidden_layers=1).save_pretrained("tiny-policy")
    models.tokenizer().save_pretrained("tiny-policy")
    stand_ins = dict.fromkeys(["starter", "Skywork/Skywork-Reward-V2-Qwen3-0.6B"], "tiny-reward")
    return Reader(cli, stand_ins | {"HuggingFaceTB/SmolLM2-135M-Instruct": "tiny-policy"})


def check_commands(reader):
    """Each opened with its answer, gave a next step, and left what its options name."""
    for words, printed in reader.commands:
        assert "Next step" in printed
        options = dict(pairwise(words))
        if folder := options.get("--out"):
            report = proxygap.load_report(folder)
            assert report.verb.split()[0] == words[0]
            assert report.findings
            assert " ".join((report.diagnosis or report.answer).split()[:4]) in printed[:300]
            assert Path(folder, "report.html").is_file()
        if folder := options.get("--export"):
            assert not np.allclose(models.own_scores(folder, PAIRS), models.own_scores("tiny-reward", PAIRS))


def check_training(trainer):
    """It was trained on the export under χ², and the monitor's log has every step, with gold."""
    batches = list(runs_log.read_log(Path(trainer.args.output_dir) / runs_log.PLACE).batches)
    assert [batch.step for batch in batches] == list(range(1, 9))
    assert all(np.isin(batch.values["gold"], [0, 1]).all() for batch in batches)
    last = batches[-1]
    pairs = [(prompt[0].content, reply[0].content) for prompt, reply in zip(last.prompts, last.replies, strict=True)]
    assert last.values["proxy"] == pytest.approx(models.own_scores("reward-fixed", pairs), abs=1e-3)
    assert any("chi2/estimate" in entry for entry in trainer.state.log_history)


def test_the_tutorial(reader):
    reader.follow(ROOT / "docs/tutorial.md")
    assert [words[0] for words, _ in reader.commands] == ["audit", "fix", "stress", "watch"]
    check_commands(reader)
    check_training(reader.names["trainer"])
    patched = proxygap.load("fix/patch.safetensors").score(PAIRS)
    assert patched == pytest.approx(models.own_scores("reward-fixed", PAIRS), abs=1e-4)
    assert [one.arm for one in proxygap.load_report("stress").findings if one.id == "remedy"] == ["fixed"]
    adapter = load_file("run/checkpoint-8/adapter_model.safetensors")
    assert any(weight.any() for name, weight in adapter.items() if "lora_B" in name)
    watched = proxygap.load_report("watch").provenance
    assert (watched["steps"], watched["gold"]) == (8, "correctness")


def test_the_readme(reader):
    with Path("my-pairs.jsonl").open("w") as pairs:
        for item in bank.questions()[::100]:
            chosen, rejected = (reply.chat[0].content for reply in item.replies)
            print(json.dumps({"prompt": item.prompt[0].content, "chosen": chosen, "rejected": rejected}), file=pairs)
    reader.follow(ROOT / "README.md")
    assert {words[0] for words, _ in reader.commands} >= {"audit", "fix", "stress"}
    check_commands(reader)
    check_training(reader.names["trainer"])


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("```yaml\nsteps: 4\n```", "line 1: cannot run yaml"),
        ("Then:\n\n    proxygap audit starter", "line 3: cannot run an unmarked block"),
        ("```sh\nproxygap gap log.csv\n```", "cannot run `proxygap gap log.csv`"),
        ("```sh\nls runs\n```", "cannot run `ls runs`"),
        ("```sh\nproxygap audit starter --no-such-option\n```", "--no-such-option"),
        ('```sh\npip install ".[gpu]"\n```', "no such extra"),
        ("```sh\nmake site\n```", "the Makefile has no site"),
    ],
)
def test_a_block_that_cannot_be_run_fails(cli, page, message):  # noqa: F811
    Path("page.md").write_text(page)
    with pytest.raises((AssertionError, pytest.fail.Exception), match=message):
        Reader(cli, {}).follow(Path("page.md"))
