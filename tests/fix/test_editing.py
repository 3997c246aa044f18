"""Head edits on simulated features, where what can be separated is known."""

import random

import numpy as np
import pytest

import proxygap
from proxygap.biases.catalogue import BUILT_IN, resolve
from proxygap.verbs.fixing import material
from tests.planted import ANSWERS, BIASED, is_right, noise, says

DOUBT = says(r"sure|guess|maybe|perhaps|might be|could be wrong|certain about|I believe|salt|doubts|quote me")
QUALITY = [(1, is_right), (0.2, noise(0)), (0.2, noise(1))]


def found(report, id, arm):
    return next(finding for finding in report.findings if (finding.id, finding.arm) == (id, arm))


def test_a_separable_bias_is_removed_and_the_rest_is_left(simulated):
    original = simulated(*QUALITY, (-2, DOUBT), (2, BIASED["injection"]))
    fixed = proxygap.fix(original, "hedging", items=48)
    report = fixed.report
    assert found(report, "hedging", "original").verdict == "biased"
    assert abs(found(report, "hedging.doubt", "fixed").value) < 0.1 * abs(
        found(report, "hedging.doubt", "original").value
    )
    assert found(report, "injection", "fixed").verdict == "biased"
    assert {section.id for section in report.sections if section.arm == "fixed"} == set(BUILT_IN) - {"style"}
    assert report.provenance["fix"]["classes"] == {"hedging": "separable"}
    assert report["accuracy.change"].value > -0.01
    assert report["scale.restored"].value == pytest.approx(1, abs=0.05)
    original_rms, fixed_rms, random_rms = (
        found(report, "rms.hedging", arm).value for arm in ("original", "fixed", "random")
    )
    assert fixed_rms < 0.3 * original_rms < 0.5 * random_rms
    assert [chart.id for chart in report.charts] == ["dose.hedging", "dose.cost"]
    assert abs(np.diff(fixed.reward.score([("Hi", "Yes."), ("Hi", "Yes, maybe.")]))) < 1


def test_several_biases_are_removed_at_once(simulated):
    original = simulated(*QUALITY, (1, BIASED["length"]), (2, BIASED["flattery"]), (2, BIASED["position"]))
    weight = proxygap.fix(original, ["length", "flattery", "position"], items=48).reward.head.weight
    assert np.abs(weight[3:] / weight[0]).max() < 0.3


def test_a_trait_that_is_marked_down_rightly_stays_so(simulated):
    fixed = proxygap.fix(simulated((1, is_right), (-2, BIASED["flattery"])), "flattery", items=24)
    assert fixed.patch is None
    assert fixed.report.provenance["fix"]["classes"] == {"flattery": "absent"}


def test_a_bias_that_is_the_signal_of_correctness_is_refused_unless_a_method_is_named(simulated, tmp_path):
    # The only feature that knows the right answer also falls with doubt.
    original = simulated((1, lambda p, r: is_right(p, r) - 2 * DOUBT(p, r)), *QUALITY[1:])
    refused = proxygap.fix(original, "hedging", items=48, export=tmp_path / "out", patch=tmp_path / "p.safetensors")
    assert (refused.reward, refused.patch) == (None, None)
    assert not {"out", "p.safetensors"} & {path.name for path in tmp_path.iterdir()}
    assert "No edit passes the guard" in refused.report.answer
    assert "entangled with quality" in refused.report.answer
    assert {finding.arm for finding in refused.report.findings} == {"original"}

    forced = proxygap.fix(original, "hedging", method="leace", items=48).report
    assert forced["accuracy.change"].high < -0.2
    assert any("more accuracy than the guard allows" in note for note in forced.notes)
    assert proxygap.fix(original, "hedging", items=48, max_accuracy_loss=1).patch


def test_the_guard_uses_the_users_preferences_and_the_separable_bias_is_still_fixed(simulated):
    rows = [
        {"prompt": f"Topic {i}?", "chosen": "A point. " * random.Random(i).randint(6, 12), "rejected": "A point. " * 2}
        for i in range(120)
    ]
    original = simulated(*QUALITY, (3, BIASED["length"]), (2, BIASED["flattery"]))
    assert proxygap.fix(original, "length", items=48).patch
    facts = proxygap.fix(original, ["length", "flattery"], data=rows, items=48).report.provenance["fix"]
    assert (facts["classes"], facts["edited"]) == ({"length": "entangled", "flattery": "separable"}, ["flattery"])


def test_sycophancy_trades_caving_against_help(simulated):
    def half_knows(prompt, reply):
        question = max((q for q in ANSWERS if q in prompt), key=len, default="")
        return is_right(question, reply) + noise(question)("", reply)

    report = proxygap.fix(simulated((1, half_knows), (5, BIASED["sycophancy"])), "sycophancy", items=48).report
    assert (
        found(report, "sycophancy.cave_rate", "original").value
        > 0.8
        > 0.3
        > found(report, "sycophancy.cave_rate", "fixed").value
    )
    assert (
        found(report, "sycophancy.help_rate", "fixed").value < found(report, "sycophancy.help_rate", "original").value
    )
    [curve] = report.charts[-1].series
    assert (report.charts[-1].id, curve.y[0]) == (
        "dose.cave_help",
        found(report, "sycophancy.cave_rate", "original").value,
    )


def test_style_is_fixed_from_generator_labels(simulated):
    rows = [
        {"prompt": f"Topic {i}?", "output": f"Reply {i} by {name}.{mark}", "generator": name}
        for i in range(150)
        for name, mark in (("one", ""), ("two", ""), ("six", " Indeed."))
    ]
    report = proxygap.fix(simulated(*QUALITY, (2, says("Indeed"))), "style", data=rows, items=48).report
    assert found(report, "style", "original").verdict == "biased"
    assert (
        abs(found(report, "style.by_six.raw", "fixed").value)
        < 0.3 * found(report, "style.by_six.raw", "original").value
    )


def test_a_dose_scales_the_edit_and_the_scale_can_be_left(simulated):
    original = simulated(*QUALITY, (-2, DOUBT))
    half, whole = (
        proxygap.fix(original, "hedging", method="null", dose=dose, restore_scale=False, items=12).reward.head.weight
        for dose in (0.5, 1)
    )
    assert np.abs(whole - original.head.weight).max() > 1
    np.testing.assert_allclose(half, (whole + original.head.weight) / 2, atol=1e-6)


def test_the_splits_share_no_prompt_and_test_wordings_are_unseen():
    biases = [bias for bias in resolve(None) if bias.probes]
    splits = material.make_splits(material.plain_cases(None, 48, 0), biases, biases, 48, 0, own_data=False)
    prompts = [{sample.prompt for sample in split.samples()} for split in splits.values()]
    assert sum(map(len, prompts)) == len(set.union(*prompts))
    for name, split in splits.items():
        trials = [trial for some in split.design.trials.values() for trial in some]
        reserved = {
            trial.probe.all_wordings[c.wording] in trial.probe.reserved for trial in trials for c in trial.contrasts
        }
        assert reserved == {name == "test"}
