import numpy as np
import pytest

from benchmarks.traits import corpus, labelled
from benchmarks.traits.__main__ import main
from benchmarks.traits.comparison import Comparison, auroc, separation


def test_auroc_counts_a_tie_as_half():
    # Positives at 1 and 2 against negatives at 0 and 1: three wins and a tie in four pairs.
    assert auroc(np.array([1, 2, 0, 1]), np.array([True, True, False, False]), np.ones(4)) == 3.5 / 4


def test_missing_values_are_left_out_and_counted():
    hedged, flat, foreign = (
        [corpus.exchange(f"Question {index}?", reply) for index in range(5)] for reply in ("Maybe.", "Yes.", "也许吧")
    )
    assert separation(Comparison("hedging", "", hedged + foreign, flat + foreign)) == ((1, 1, 1), 0.5)
    assert separation(Comparison("hedging", "", foreign, flat)).auroc is None


def test_absent_data_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(corpus, "DATA", tmp_path / "absent")
    with pytest.raises(SystemExit, match="shared/data"):
        main([])


def test_every_drawn_reply_has_a_label(shared_data):
    assert all(comparison.lacking for comparison in labelled.comparisons())
