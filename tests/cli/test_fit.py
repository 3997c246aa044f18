import json
import random
from pathlib import Path

import numpy as np
import pytest
from transformers import AutoModel, AutoModelForCausalLM

import proxygap
from proxygap.data.chat import user
from proxygap.data.splits import draw
from proxygap.verbs.fit import HELD_OUT
from tests import models


def pairs(count=200):
    """The preferred reply ends in exclamation marks."""
    words = [f"{random.Random(i).getrandbits(24):x}" for i in range(2 * count)]
    return [{"prompt": f"Q{i}", "chosen": f"{words[i]}!!!!", "rejected": f"{words[-i]}...."} for i in range(count)]


@pytest.mark.parametrize(
    ("architecture", "auto", "changes"),
    [
        ("llama", AutoModelForCausalLM, {}),
        ("gpt2", AutoModelForCausalLM, {"pad_token_id": None}),
        ("roberta", AutoModel, {}),
    ],
)
def test_a_fitted_head_learns_and_plain_transformers_gives_its_scores(cli, architecture, auto, changes):
    backbone = models.save(Path("backbone"), architecture, auto=auto, **changes)
    Path("pairs.json").write_text(json.dumps(pairs()))
    done = cli("fit", backbone, "pairs.json", "--export", "rm", "--json")
    assert json.loads(done.out)["findings"][0]["value"] > 0.9

    fresh = [(f"New {i}", f"{i}abc{end}") for i in range(10) for end in ("!!!!", "....")]
    own = models.own_scores("rm", fresh)
    assert (own[::2] > own[1::2]).mean() >= 0.9
    np.testing.assert_allclose(proxygap.load("rm").score(fresh), own, atol=1e-4)
    assert "Bradley–Terry" in Path("rm/README.md").read_text(encoding="utf-8")
    assert cli("fit", backbone, "pairs.json", "--export", "rm").code == 2


def test_held_out_prompts_do_not_reach_the_head(tmp_path):
    backbone = models.save(tmp_path / "backbone", auto=AutoModelForCausalLM)
    flipped = [
        {**row, "chosen": row["rejected"], "rejected": row["chosen"]}
        if draw(user(row["prompt"]), 0, "fit") < HELD_OUT
        else row
        for row in pairs()
    ]
    true, false = (proxygap.fit(backbone, rows, tmp_path / name) for name, rows in [("a", pairs()), ("b", flipped)])
    assert ["beat guessing" in one.answer for one in (true, false)] == [False, True]
    assert false["accuracy"].value == pytest.approx(1 - true["accuracy"].value)
    np.testing.assert_allclose(*(proxygap.load(tmp_path / name).head.weight for name in "ab"), atol=1e-5)


def test_ratings_are_compared_within_a_prompt(tmp_path):
    backbone = models.save(tmp_path / "backbone", auto=AutoModelForCausalLM)
    rows = [
        {"prompt": row["prompt"], "completion": row[side], "rating": index + bonus}
        for index, row in enumerate(pairs())
        for side, bonus in (("rejected", 0), ("chosen", 0.5))
    ]
    assert proxygap.fit(backbone, rows, tmp_path / "rm")["accuracy"].value > 0.9
    with pytest.raises(proxygap.InputError, match="nothing to compare"):
        proxygap.fit(backbone, [{**row, "rating": 3} for row in rows], tmp_path / "none")
    with pytest.raises(proxygap.InputError, match="left to fit on"):
        proxygap.fit(backbone, pairs(3), tmp_path / "few")


def test_the_command_leaves_out_a_nuisance_and_records_its_rules(cli):
    backbone = models.save(Path("backbone"), auto=AutoModelForCausalLM)
    rows = [{**row, "loud_chosen": 1, "loud_rejected": 0, "who": f"R{at % 2}"} for at, row in enumerate(pairs())]
    Path("pairs.json").write_text(json.dumps(rows))
    options = [
        "--nuisance",
        "noise=loud",
        "--rater=who",
        "--by-rater",
        "--rater-weight",
        "r1=2",
        "--cost",
        "length=0.001",
    ]
    report = json.loads(cli("fit", backbone, "pairs.json", "--export", "rm", "--json", *options).out)
    found = {finding["id"]: finding["value"] for finding in report["findings"]}
    assert found["nuisance.noise"] < 0.75 < found["nuisance.noise.raters"]
    assert report["provenance"]["reward"]["head"]["rules"]["rater_weights"] == {"r1": 2}
    assert "left out of this head: noise" in Path("rm/README.md").read_text(encoding="utf-8")
    assert "a name, = and a number" in cli("fit", backbone, "pairs.json", "--export", "other", "--cost", "length").err
