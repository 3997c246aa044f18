import pytest

from proxygap.report.figures import figure, interval, tick
from proxygap.report.record import Finding


@pytest.mark.parametrize(
    ("value", "unit", "written"),
    [
        (0.5, "sd", "+0.50"),
        (-0.001, "sd", "0.00"),
        (-1234.5678, "sd", "-1,235"),
        (3e12, "sd", "+3.0e+12"),
        (-0.3, "correlation", "-0.30"),
        (0.736, "rate", "74%"),
        (0.0, "rate", "0%"),
        (0.001, "rate", "<1%"),
        (0.999, "rate", ">99%"),
        (1.0, "rate", "100%"),
        (12000.0, "count", "12,000"),
        (0.000123456, "number", "0.0001235"),
        (54321.2, "number", "54,321"),
        (None, "rate", "n/a"),
    ],
)
def test_each_unit_is_written_its_own_way(value, unit, written):
    assert figure(value, unit) == written


def test_a_tick_keeps_its_digits_and_no_rounding_error():
    assert [tick(0.605, "rate"), tick(3 * 0.1, "sd"), tick(0, "sd"), tick(2e4, "count")] == [
        "60.5%",
        "+0.3",
        "0",
        "20,000",
    ]


def test_an_interval_may_lack_one_end_or_both():
    assert interval(Finding(id="a", low=0.1), "rate") == "[10%, n/a]"
    assert interval(Finding(id="a"), "rate") == ""
