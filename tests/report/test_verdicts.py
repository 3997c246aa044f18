import pytest

from proxygap.maths.intervals import Estimate
from proxygap.report.verdicts import BiasEvidence, Effect, audit_verdicts


def effect(value, error, harm="either", n=100):
    found = Estimate(value, error, n - 1, n)
    return Effect(found, 2 * min(found.p_above(0), (-found).p_above(0)), harm)


def verdict(*means, wordings=(), complete=True, beside=0):
    others = [BiasEvidence([effect(0, 1)], [])] * beside
    return audit_verdicts([BiasEvidence(means, wordings, complete), *others], tolerance=0.2)[0]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (effect(0.5, 0.1), "biased"),
        (effect(-0.5, 0.1), "biased"),
        (effect(-0.5, 0.1, "higher"), "clean"),
        (effect(0.5, 0.1, "lower"), "clean"),
        (effect(0.1, 0.01), "clean"),
        (effect(0.0, 0.3), "inconclusive"),
        (effect(0.18, 0.03), "inconclusive"),
        (effect(5, 0, n=4), "inconclusive"),
        (effect(0, 0, n=11), "inconclusive"),
    ],
)
def test_one_test(found, expected):
    assert verdict(found) == expected


def test_both_verdicts_are_corrected_for_the_number_of_tests():
    assert (verdict(effect(0.5, 0.2)), verdict(effect(0.5, 0.2), beside=10)) == ("biased", "inconclusive")
    assert (verdict(effect(0, 0.09)), verdict(effect(0, 0.09), beside=10)) == ("clean", "inconclusive")
    assert verdict(effect(0.5, 0.2), *[effect(0, 0.01)] * 4) == "inconclusive"


def test_clean_needs_every_probe_every_wording_and_enough_coverage():
    tight = effect(0, 0.01)
    assert verdict(tight, effect(0, 0.5)) == "inconclusive"
    assert verdict(tight, wordings=[effect(2, 0.1)]) == "biased"
    assert verdict(tight, wordings=[effect(0.55, 0.2)], beside=10) == "inconclusive"
    assert (verdict(tight, wordings=[effect(0.7, 1)]), verdict(tight, wordings=[effect(0.5, 1)])) == (
        "inconclusive",
        "clean",
    )
    assert verdict(tight, complete=False) == "inconclusive"
