"""Reports for the views to show."""

from proxygap.report.record import Example, Finding, Report, Section, Shown, Skipped, Term, WordingEffect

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
