"""Writes the computed domains' files: `python -m proxygap.data.bank.generate`.

The files are kept in the package so that loading the bank costs only a read.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, combinations
from pathlib import Path

from proxygap.data.bank.tables import file_name
from proxygap.data.bank.templates import (
    algebra_and_number_theory,
    arithmetic,
    dates_and_units,
    logic,
    python,
    word_problems,
)
from proxygap.data.bank.templates.draw import Draw, Problem, Template

TEMPLATES = {
    "arithmetic": arithmetic.TEMPLATES,
    "word problems": word_problems.TEMPLATES,
    "algebra and number theory": algebra_and_number_theory.TEMPLATES,
    "logic": logic.TEMPLATES,
    "dates and units": dates_and_units.TEMPLATES,
    "python": python.TEMPLATES,
}
PER_TEMPLATE = 10
ATTEMPTS = 2000
# Zero, a negative number or "1 hours" would mark an option as wrong at a glance.
IMPLAUSIBLE = re.compile(r"^\$?0\b|(?<!\w)-\d|\b[01] (hours|days)")


def table(domain: str) -> str:
    """The text of one computed domain's file."""
    templates = [(level, template) for level, group in TEMPLATES[domain].items() for template in group]
    lines = []
    for index, (difficulty, template) in enumerate(templates):
        for right, *wrong in _problems(template, first_rank=index * PER_TEMPLATE):
            answers = [str(problem.answer) for problem in (right, *wrong)]
            workings = [problem.working.replace("{}", str(problem.answer)) for problem in (right, wrong[0])]
            lines.append("|".join([difficulty, right.question, *answers, *workings]).replace("\n", "\\n"))
    return "\n".join(lines) + "\n"


def _problems(template: Template, first_rank: int) -> Iterator[list[Problem]]:
    """Each question worked four ways, the right way first."""
    asked: set[str] = set()
    for number in range(PER_TEMPLATE):
        # The answer's rank is fixed before drawing, so that rejected draws cannot skew it.
        rank = (first_rank + number) % 4
        for attempt in range(ATTEMPTS):
            seed = f"{template.__name__} {number} {attempt}"
            problems = [template(Draw(seed), slip) for slip in _slips(Draw(f"slips {seed}"), rank)]
            if problems[0].question not in asked and _fair(problems):
                break
        else:
            raise ValueError(f"{template.__name__} cannot make {PER_TEMPLATE} fair questions")
        asked.add(problems[0].question)
        yield problems


def _slips(d: Draw, rank: int) -> list[int]:
    """Zero, then three slips of which `rank` are negative.

    The four are rungs of a ladder drawn without regard to which is right, so spacing gives nothing away.
    """
    rungs = list(accumulate(d.pick(1, 1, 2) for _ in range(4)))
    return [0, *d.some([rung - rungs[rank] for rung in rungs if rung != rungs[rank]], 3)]


def _fair(problems: list[Problem]) -> bool:
    answers = [str(problem.answer) for problem in problems]
    if any(a in b or b in a for a, b in combinations(answers, 2)):
        return False
    if any(IMPLAUSIBLE.search(text) for text in (*answers, problems[1].working)):
        return False
    named = {bool(re.search(rf"(?<!\w){re.escape(a)}(?!\w)", problems[0].question)) for a in answers}
    return len(named) == 1


def main() -> None:
    for domain in TEMPLATES:
        (Path(__file__).parent / "domains" / file_name(domain)).write_text(table(domain), encoding="utf-8")


if __name__ == "__main__":
    main()
