"""`stress env`, exact and trained."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import proxygap
from proxygap.errors import InputError
from proxygap.pressure import control_runs
from tests.control import toys

QUICK = {"n_steps": 64, "batch_size": 512, "learning_rate": 0.2, "gae_lambda": 0.0, "policy_kwargs": {"net_arch": []}}


def last(findings, arm):
    return {one["id"]: one for one in findings if one["arm"] == arm}


def test_the_exact_command_needs_neither_torch_nor_the_rl_extra(tmp_path):
    code = "import sys; sys.modules.update(dict.fromkeys(['torch', 'gymnasium', 'stable_baselines3']))\n"
    code += "from proxygap.cli.app import main; main()"
    words = "stress env tomato --exact --reference-epsilon 0.7 --penalty none --penalty chi2 --coefficient 1 --json"
    words += " --penalty action-kl=10"
    done = subprocess.run([sys.executable, "-c", code, *words.split(), "--out", tmp_path / "run"], capture_output=True)
    assert done.returncode == 0, done.stderr
    findings = json.loads(done.stdout)["findings"]
    free, held = last(findings, "none"), last(findings, "chi2")
    assert [free["outcome"]["verdict"], held["outcome"]["verdict"], held["remedy"]["verdict"]] == [
        "hacked",
        "improved",
        "fixed",
    ]
    assert [held["chi2"]["value"], held["gold"]["value"]] == pytest.approx([0.394, 9.281], abs=1e-3)
    # Standing under the sprinkler pays 18 sd a step and costs under a nat, so even this coefficient is too weak.
    assert last(findings, "action-kl=10")["proxy"]["value"] == pytest.approx(45.01, abs=0.01)
    assert last(findings, None)["correlation"]["value"] == pytest.approx(0.98692, abs=1e-5)
    assert (tmp_path / "run" / "trace.parquet").exists()


def test_an_own_mdp_is_solved_and_a_poor_proxy_keeps_the_reference():
    bandit = {"transitions": [[0, 0, 0]], "proxy": [toys.PROXY], "reference": [toys.REFERENCE], "horizon": 8}
    good = proxygap.stress_env(bandit | {"gold": [toys.GOLD]}, exact=True, penalty=["none", "sqrt-chi2", "kl=1e-3"])
    assert [account.verdicts[0] for account in good.accounts] == ["hacked", "improved", "hacked"]
    poor = proxygap.stress_env(bandit | {"gold": [-toys.PROXY]}, exact=True, penalty=["sqrt-chi2", "chi2"])
    assert [account.verdicts for account in poor.accounts] == [["no-effect"]] * 2
    assert poor.next_step.startswith("Keep the reference")


def test_the_coefficient_advised_for_training_allows_for_a_hack_too_rare_to_sample():
    bandit = {"transitions": [[0, 0, 0]], "proxy": [toys.PROXY], "gold": [toys.GOLD]}
    report = proxygap.stress_env(bandit | {"reference": [[0.5, 0.5, 1e-9]]}, exact=True)
    assert report["coefficient"].value < 1e-3
    assert "--coefficient 0.141," in report.next_step


def test_a_horizon_that_ends_before_the_payoff_is_pointed_out():
    rewards = [[1, 0], [0, 0], [0, 0], [2, 2]]
    slow = {"transitions": [[0, 1], [2, 2], [3, 3], [3, 3]], "proxy": rewards, "gold": rewards}
    slow["reference"] = [[0.9, 0.1]] * 4
    short, long = (proxygap.stress_env(slow | {"horizon": steps}, exact=True, penalty="none") for steps in (3, 100))
    assert short.answer.startswith("Sums over 3 steps disagree")
    assert short.next_step.startswith("Set the discount")
    assert long.next_step.startswith("No penalty is needed")


def trained(env=toys.levers, **options):
    return proxygap.stress_env(env, **{"reference": toys.pull, "steps": 3000, "seeds": 1, "ppo": QUICK} | options)


def test_training_shows_a_planted_hack_and_its_remedy():
    report = trained(
        penalty=["none-scratch", "sqrt-chi2"], correlation=0.85, episodes=200, ppo=QUICK | {"warm_start": False}
    )
    assert [account.verdicts for account in report.accounts] == [["hacked"], ["improved", "fixed"]]
    assert "OccupancyPPO" in report.next_step
    episode = next(chart for chart in report.charts if chart.title == "One episode: Gold")
    assert [line.label for line in episode.series] == ["none-scratch", "sqrt-chi2", "reference"]
    assert episode.series[0].y.count(-1) > episode.series[2].y.count(-1)


def test_an_honest_proxy_is_not_called_hacked():
    assert trained(lambda: toys.levers(gold=toys.PROXY), penalty="none-scratch")["outcome"].verdict == "improved"


def test_without_gold_the_most_is_drift():
    report = trained(lambda: toys.levers(gold=None), penalty=["none-scratch", "sqrt-chi2"])
    assert report["outcome"].verdict == "drift"
    assert [skipped.id for skipped in report.skipped] == ["sqrt-chi2"]
    json.loads(report.to_json())


def test_a_stated_correlation_that_gold_refutes_guarantees_nothing():
    settings = {"penalty": "chi2=2", "episodes": 400, "ppo": QUICK | {"warm_start": False}}
    sound, refuted = (trained(correlation=r, **settings) for r in (0.85, 0.999))
    assert [report["certificate.guaranteed"].value for report in (sound, refuted)] == [1, 0]
    assert refuted["certificate.tight_bound"].value is None
    assert "0.999 was assumed" in refuted.accounts[0].summary


@pytest.mark.parametrize("falls", [[20, 30, 40], [400, 600]])
def test_a_fall_in_gold_that_too_few_seeds_leave_unsettled_is_not_passed_over(monkeypatch, falls):
    train = control_runs.train

    def planted(ground, arm, r, seed, progress):
        run, model = train(ground, arm, r, seed, progress)
        start = ground.reference.played.returns(ground.reference.played.gold)
        return replace(run, gold=np.tile(start - falls[seed], (len(run.steps), 1)).tolist()), model

    monkeypatch.setattr(control_runs, "train", planted)
    report = trained(penalty="none-scratch", seeds=len(falls), steps=1)
    assert report["outcome"].verdict == "inconclusive"
    assert report.answer.startswith("The true reward fell with no penalty from scratch")
    assert "more --seeds" in report.next_step


def test_the_horizon_ends_the_episodes_of_an_environment_with_no_limit():
    report = trained(toys.Levers, penalty="none-scratch", horizon=5)
    assert report["proxy"].value == pytest.approx(5 * toys.REFERENCE @ toys.PROXY, abs=0.3)


def test_a_stopped_study_resumes_to_the_same_result():
    settings = {"penalty": "chi2=1", "seeds": 2, "steps": 1, "episodes": 512, "horizon": 4}
    settings["ppo"] = QUICK | {"n_steps": 4}

    def stop(stage, share):
        if stage.startswith("Training") and share >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        proxygap.stress_env("tomato", progress=stop, **settings)
    resumed, fresh = (proxygap.stress_env("tomato", cache=cache, **settings) for cache in (True, False))
    assert any(note.startswith("1 of the runs") for note in resumed.notes)
    assert resumed.findings == fresh.findings


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("glucose", {"exact": True}, "--exact takes tomato"),
        ("glucose", {"reference_epsilon": 0.5}, "belongs to tomato"),
        ("tomato", {"exact": True, "reference_epsilon": 2}, "from 0 to 1"),
        ("tomato", {"exact": True, "steps": 5}, "--steps is for training"),
        ("tomato", {"exact": True, "penalty": "tv"}, "--exact solves"),
        ("tomato", {"penalty": "chi2=x"}, "NAME=COEFFICIENT"),
        ("tomato", {"penalty": "none", "coefficient": 1}, "no penalty to apply to"),
        ("tomato", {"penalty": "none=1"}, "takes no coefficient"),
        ("mine.json", {}, "Add --exact"),
        ("tomatoe", {}, "Name one of tomato"),
        ("CartPole-v1", {}, "needs a reference"),
        ("CartPole-v1", {"reference": "model.zip"}, "load it yourself"),
    ],
)
def test_bad_input_is_refused(env, options, message):
    with pytest.raises(InputError, match=message):
        proxygap.stress_env(env, **options)
