import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxygap.report.chart import lay_out
from proxygap.report.figures import tick
from proxygap.report.page import render
from proxygap.report.record import Series
from tests.report.samples import audit, chart

UNITS = st.sampled_from(["sd", "rate", "correlation", "number", "count"])
VALUE = st.none() | st.floats(allow_nan=False, allow_infinity=False)


def plot_of(xs, ys, low=(), high=(), marks=(), **fields):
    return lay_out(chart(Series(label="a", x=xs, y=ys, low=low, high=high, marks=marks), **fields))


def test_a_null_breaks_the_line_and_the_band():
    (curve,) = plot_of([0, 1, 2, 3], [1, 1, None, 1], low=[0] * 4, high=[2] * 4).curves
    assert (len(curve.spots), curve.line.count("M"), curve.line.count("L")) == (3, 2, 1)
    assert (curve.band.count("M"), curve.whiskers.count("M")) == (1, 1)


def test_points_are_joined_in_the_order_given():
    first, second, third = plot_of([1, 3, 2], [1, 2, 3]).curves[0].spots
    assert first.x < third.x < second.x


@pytest.mark.parametrize("value", [0, 1, -7.5, 1e12])
def test_equal_values_sit_in_the_middle(value):
    assert plot_of([value] * 2, [value] * 2).curves[0].spots[0][:2] == (50, 50)


@pytest.mark.parametrize("series", [[], [Series(label="a", x=[], y=[])], [Series(label="a", x=[1, None], y=[None, 1])]])
def test_a_chart_with_no_points_says_so(series):
    assert "no points to draw" in render(audit(charts=[chart(*series, chosen=1)]))


def test_a_log_scale_leaves_out_zero_and_says_so():
    plot = plot_of([0, 1, 10, 100], [1] * 4, log_x=True, chosen=0)
    assert (plot.omits, plot.chosen, plot.x.ticks) == (True, None, [1, 10, 100])
    assert plot.curves[0].spots[1].x == 50


def test_ticks_suit_the_unit():
    plot = plot_of([1, 3], [0.96, 1], x="count", y="rate")
    assert plot.x.ticks == [1, 2, 3]
    assert [tick(value, "rate") for value in plot.y.ticks] == ["96%", "97%", "98%", "99%", "100%"]
    assert 0 in plot_of([1, 2], [3, 4], y="sd").y.ticks
    assert plot_of([1, 2, 8], [1] * 3, log_x=True).x.ticks == [1, 2, 4, 8]


def test_the_axis_reaches_the_chosen_x():
    assert not plot_of([1, 2], [1, 2], chosen=9).x.beyond(9)


def test_marks_with_no_room_are_left_out():
    labels = plot_of([1] * 20, [1] * 20, marks=["W" * 99, *["dose"] * 19]).labels
    assert 2 <= len(labels) <= 8
    assert {label.spot.mark for label in labels} == {"dose"}


@settings(deadline=None)
@given(st.tuples(*[st.lists(VALUE, max_size=4)] * 4), UNITS, UNITS, st.booleans(), VALUE)
def test_any_numbers_stay_in_the_frame_with_distinct_ticks(lists, x, y, log_x, chosen):
    if plot := plot_of(*lists, marks=["a"], x=x, y=y, log_x=log_x, chosen=chosen):
        assert all(0 <= share <= 100 for spot in plot.curves[0].spots for share in spot[:2])
        for axis, unit in ((plot.x, x), (plot.y, y)):
            assert len({tick(value, unit) for value in axis.ticks}) == len(axis.ticks) <= 12
