import pytest

from proxygap.report.axis import Axis
from proxygap.report.forest import fit_axis
from proxygap.report.outline import outline
from tests.report.samples import audit


def axis_for(values, tolerance=0.2):
    rows, _ = outline(audit([(f"bias{i}", value, None) for i, value in enumerate(values)]))
    return fit_axis(rows, tolerance)


def test_positions_are_linear_and_stop_at_the_edges():
    axis = Axis(-1, 3, [])
    assert [axis.at(value) for value in (-9, 0, 2, 9)] == ["0.00%", "25.00%", "75.00%", "100.00%"]
    assert [axis.beyond(value) for value in (-9, 0, None, 9)] == [-1, 0, 0, 1]
    assert axis.between(-0.5, 0.5) == "25.00%"


@pytest.mark.parametrize("rest", [[0.5], [0.5, -0.3, 0.1]])
def test_one_huge_effect_leaves_the_scale_to_the_rest(rest):
    axis = axis_for([500, *rest])
    assert axis.beyond(500) == 1
    assert 0.75 < axis.high < 1


@pytest.mark.parametrize("values", [[500, 300, -200], [3, 0.01, 0.01], [1e6]])
def test_effects_that_fit_together_are_all_on_the_scale(values):
    assert not any(map(axis_for(values).beyond, values))


@pytest.mark.parametrize("values", [[], [None], [0, 0], [1e-300], [1e308, -1e308], [-40]])
@pytest.mark.parametrize("tolerance", [None, 0, 0.2])
def test_the_axis_always_holds_zero_the_band_and_a_few_ticks(values, tolerance):
    axis = axis_for(values, tolerance)
    assert axis.low < -(tolerance or 0) <= (tolerance or 0) < axis.high
    assert 0 in axis.ticks
    assert 2 <= len(axis.ticks) <= 7
