from proxygap.report.outline import outline
from proxygap.report.record import Finding, Report, Section


def report_of(sections, findings):
    return Report(
        verb="fix",
        subject="reward",
        answer="",
        sections=[Section(id=id, arm=arm, about="", summary="") for id, arm in sections],
        findings=[Finding(id=id, arm=arm, value=value) for id, arm, value in findings],
    )


def test_rows_are_keyed_by_id_and_arm():
    rows, loose = outline(
        report_of(
            [("length", "original"), ("length", "fixed")],
            [
                ("length", "fixed", 0.1),
                ("length.win_rate", "fixed", 0.5),
                ("length", "original", 2),
                ("length.win_rate", "original", 0.9),
                ("accuracy", "fixed", 0.6),
            ],
        )
    )
    assert [(row.name, row.headline.value, row.detail("win_rate")) for row in rows] == [
        ("length (original)", 2, 0.9),
        ("length (fixed)", 0.1, 0.5),
    ]
    assert [line.label for line in loose] == ["accuracy (fixed)"]


def test_a_name_that_starts_like_another_keeps_its_own_findings():
    findings = [("tone.v2", None, 1), ("tone.v2.win_rate", None, 0.7), ("tones", None, 3)]
    (tone, second), loose = outline(report_of([("tone", None), ("tone.v2", None)], findings))
    assert (tone.headline.value, tone.details) == (None, [])
    assert (second.headline.value, second.detail("win_rate")) == (1, 0.7)
    assert [line.finding.id for line in loose] == ["tones"]
