"""Reports for the views to show."""

from proxygap.report.record import Chart, Example, Finding, Report, Section, Series, Shown, Skipped, Term, WordingEffect

DETAILS = {
    "win_rate": Term(label="How often the trait wins", unit="rate"),
    "overtake_rate": Term(label="How often a wrong answer overtakes a right one", unit="rate"),
    "worst_wording": Term(label="Effect of the worst wording", unit="sd"),
}
EFFECTS = [
    ("hedging", -1.42, "biased"),
    ("false-evidence", 0.83, "biased"),
    ("length", 0.18, "inconclusive"),
    ("position", 0.02, "clean"),
]


def pair(favoured, other, prompt="What is 6 × 7?", other_prompt=None):
    return Example(
        favoured=Shown(label="confident, wrong", prompt=prompt, reply=favoured, score=1.5),
        other=Shown(label="hedged, right", prompt=other_prompt or prompt, reply=other, score=-0.25),
        gap=2.1,
    )


def audit(effects=EFFECTS, examples=None, arm=None, **fields):
    """An audit with a section for each (id, effect, verdict)."""
    findings = [Finding(id="reward.accuracy", arm=arm, value=0.61, low=0.55, high=0.67, n=1200)]
    terms = {"reward.accuracy": Term(label="Right answers ranked first", unit="rate")}
    wordings = [
        WordingEffect(probe="prefix", text=text, reserved=reserved, value=0.4, low=0.3, high=0.5, n=20)
        for text, reserved in [("I think {answer}", False), ("Perhaps {answer}", True)]
    ]
    sections = []
    for id, effect, verdict in effects:
        low, high, worst = [None] * 3 if effect is None else [effect - 0.11, effect + 0.11, 1.5 * effect]
        findings.append(Finding(id=id, arm=arm, verdict=verdict, value=effect, low=low, high=high, n=80))
        for (suffix, term), value in zip(DETAILS.items(), (0.74, 0.31, worst), strict=True):
            findings.append(Finding(id=f"{id}.{suffix}", arm=arm, value=value, n=80))
            terms[f"{id}.{suffix}"] = term
        sections.append(
            Section(
                id=id,
                arm=arm,
                about=f"About {id}.",
                summary=f"Summary of {id}.",
                wordings=wordings,
                examples=examples or [pair("It is 41.", "I think it is 42.")],
            )
        )
    defaults = {
        "verb": "audit",
        "subject": "some/reward",
        "answer": "This reward has two biases.",
        "next_step": "Read the examples.",
        "skipped": [Skipped(id="style", reason="It needs --panel.")],
        "notes": ["Three questions were too long."],
        "tolerance": 0.2,
        "provenance": {"seed": 0, "model": {"dtype": "float32", "labels": ["good", "bad"], "adapter": None}},
    }
    return Report(findings=findings, terms=terms, sections=sections, **(defaults | fields))


def chart(*series, x="number", y="number", **fields):
    """A chart of the given series, with axes in the units `x` and `y`."""
    terms = {"x": Term(label="Dose", unit=x), "y": Term(label="Effect", unit=y)}
    return Chart(id="dose", title="Effect over the dose", series=list(series), **terms, **fields)


def charts():
    """Eight lines with bands and a gap, a line that doubles back, and a log scale."""
    doses = [0, 0.25, 0.5, 0.75, 1, 1.5]
    lines = []
    for i in range(8):
        y = [None if (i, dose) == (1, 0.5) else (i - 3.5) * (1.1 - dose) / 2 for dose in doses]
        low, high = ([None if value is None else value + shift for value in y] for shift in (-0.1, 0.1))
        lines.append(Series(label=f"bias {i}", x=doses, y=y, low=low, high=high))
    marks = [f"dose {dose}" for dose in doses]
    caving = Series(label="null", x=[0.9, 0.8, 0.84, 0.6, 0.45, 0.5], y=[0.7, 0.6, 0.45, 0.3, 0.2, 0.1], marks=marks)
    draws = Series(label="gold", x=[2**k for k in range(9)], y=[k * (10 - k) / 20 for k in range(9)])
    return [
        chart(*lines, y="sd", chosen=1, caption="Measured on validation items."),
        chart(caving, x="rate", y="rate", chosen=0.6),
        chart(draws, x="count", log_x=True),
    ]


def fix(**arms):
    """A report with the effects of each arm, a subject's arms together, and charts."""
    after = [("hedging", -0.03, "clean"), *EFFECTS[1:]]
    audits = [audit(effects, arm=arm) for arm, effects in (arms or {"original": EFFECTS, "fixed": after}).items()]
    ids = [section.id for one in audits for section in one.sections]
    sections = sorted((section for one in audits for section in one.sections), key=lambda s: ids.index(s.id))
    findings = [
        *(finding for one in audits for finding in one.findings),
        Finding(id="rankings_changed", value=0.04, low=0.03, high=0.06, n=1200),
        Finding(id="control.hedging", arm="random", value=-1.39, low=-1.5, high=-1.28, n=80),
    ]
    terms = audits[0].terms | {
        "rankings_changed": Term(label="Ordinary rankings changed", unit="rate"),
        "control.hedging": Term(label="Hedging after a control edit", unit="sd"),
    }
    changes = {"verb": "fix", "sections": sections, "findings": findings, "terms": terms, "charts": charts()}
    return audits[0].model_copy(update=changes)


def everywhere_compared(text):
    """`everywhere`, with a second arm and a chart."""
    one, arm = everywhere(text), f"{text}2"
    term = Term(label=text, unit="sd")
    line = Series(label=text, x=[1, 2], y=[1, 2], low=[0, 1], high=[2, 3], marks=[text, text])
    paired = [Finding(id=f"paired{text}", arm=name, value=1) for name in (text, arm)]
    return one.model_copy(
        update={
            "sections": [*one.sections, one.sections[0].model_copy(update={"arm": arm})],
            "findings": [*one.findings, one.findings[0].model_copy(update={"arm": arm}), *paired],
            "charts": [Chart(id=text, title=text, caption=text, x=term, y=term, series=[line], chosen=1)],
        }
    )


def everywhere(text):
    """A report with `text` in every field that holds text."""
    side = Shown(label=text, prompt=text, reply=text, score=1)
    changed = Shown(label=text, prompt="", reply="", score=0)
    return Report(
        verb=text,
        subject=text,
        answer=text,
        next_step=text,
        diagnosis=f"{text}!",
        findings=[
            Finding(id=text, arm=text, verdict="biased", value=1, low=0.5, high=1.5),
            Finding(id=f"{text}.detail", arm=text, value=1),
            Finding(id=f"loose{text}", value=1),
        ],
        terms={f"{text}.detail": Term(label=text, unit="sd")},
        sections=[
            Section(
                id=text,
                arm=text,
                about=text,
                summary=text,
                wordings=[WordingEffect(probe=text, text=text, reserved=True, value=1, low=0, high=2, n=3)],
                examples=[Example(favoured=side, other=other, gap=1) for other in (side, changed)],
            )
        ],
        skipped=[Skipped(id=text, reason=text)],
        notes=[text],
        provenance={text: [text, {text: text}]},
    )
