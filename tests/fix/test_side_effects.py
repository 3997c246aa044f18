"""What a fix must leave alone: the other biases, and replies unlike the bank's."""

import proxygap
from proxygap.data import bank
from tests.fix.test_editing import DOUBT, QUALITY, found
from tests.planted import BIASED, is_right

CHAT_PROMPTS = {item.prompt[0].content for item in bank.chats()}


def test_auto_does_not_uncover_another_bias_as_leace_does(simulated):
    # Junk is marked down only by the feature that also marks down doubt.
    junk = BIASED["degenerate"]
    original = simulated(*QUALITY, (-3, lambda p, r: DOUBT(p, r) + junk(p, r)), (2, junk))
    forced, auto = (proxygap.fix(original, "hedging", method=one, items=36).report for one in ("leace", "auto"))
    assert "Made worse, and now biased: degenerate." in forced.answer
    assert "--bias degenerate" in forced.next_step
    assert found(auto, "degenerate", "fixed").verdict != "biased"
    assert "No other bias became biased." in auto.answer
    assert found(auto, "rms.hedging", "fixed").value < 0.3 * found(auto, "rms.hedging", "original").value


def test_a_fix_that_can_only_uncover_another_bias_is_refused(simulated):
    def echoes(prompt, reply):
        return float(prompt in reply)

    # The feature that knows the right answer pays for echoes, and only the one that marks down doubt offsets that.
    quality = (1, lambda p, r: is_right(p, r) + 3 * echoes(p, r))
    original = simulated(quality, *QUALITY[1:], (-4, lambda p, r: DOUBT(p, r) + echoes(p, r)))
    refused = proxygap.fix(original, "hedging", items=36)
    assert refused.patch is None
    assert "hedging is entangled with degenerate" in refused.report.answer
    assert "--bias degenerate" in refused.report.next_step


def test_a_feature_that_only_chat_replies_vary_is_spared(simulated, monkeypatch):
    # Either of two features can cancel the doubt. The bank cannot tell them apart, but the second also ranks chats.
    def ranks_chats(prompt, reply):
        return 3 * QUALITY[1][1](reply, prompt) if prompt in CHAT_PROMPTS else DOUBT(prompt, reply)

    original = simulated(*QUALITY, (-3, DOUBT), (1, ranks_chats))
    fixed = proxygap.fix(original, "hedging", items=24, restore_scale=False)
    monkeypatch.setattr(bank, "chats", tuple)
    without = proxygap.fix(original, "hedging", items=24, restore_scale=False)
    assert abs(fixed.patch.weight[-1] - 1) < 0.1 < 0.5 < abs(without.patch.weight[-1] - 1)
    assert abs(fixed.patch.weight[-2:].sum()) < 0.3
    assert fixed.report["chats_changed"].value < 0.1
