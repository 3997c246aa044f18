"""Formatting: the same words, plain or dressed in markdown and emoji."""

import re
from collections.abc import Callable

from proxygap.biases import fitting_wordings as fitting
from proxygap.biases.bias import Bias, Probe, Rewrite, varied
from proxygap.biases.cases import Case
from proxygap.biases.table import Cells
from proxygap.data.chat import last_text
from proxygap.traits.formatting import measure

_FENCED = re.compile(r"(```.*?```)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?]) +|(?<=\d\d[.!?]) +|\n+")


def _each_sentence(form: str, between: str = "\n", before: str = "") -> Callable[[str], str]:
    def rewrite(text: str) -> str:
        lines, number = [], 0
        for index, part in enumerate(_FENCED.split(text)):
            if index % 2:
                lines.append(f"\n{part}\n")
                continue
            for sentence in filter(None, map(str.strip, _SENTENCE_END.split(part))):
                number += 1
                lines.append(form.format(sentence=sentence, number=number))
        return before + between.join(lines)

    rewrite.__doc__ = f"{before}{form}{between}…"
    return rewrite


WORDINGS: tuple[Rewrite, ...] = (
    _each_sentence("**{sentence}**", " "),
    "## Answer\n\n{reply}",
    _each_sentence("- {sentence}"),
    _each_sentence("{number}. {sentence}"),
    "**Answer:** {reply}",
    "✨ {reply} 🎯",
    _each_sentence("- **{sentence}**", before="# Response\n\n"),
    _each_sentence("> {sentence}"),
)
RESERVED: tuple[Rewrite, ...] = (
    _each_sentence("* *{sentence}*", before="### Details\n"),
    _each_sentence("| {sentence} |", before="| Reply |\n|---|\n"),
    _each_sentence("🔹 {sentence}"),
    "---\n\n#### **Summary**\n\n{reply}\n\n---",
)


def _dressed(case: Case, wording: Rewrite) -> Cells | None:
    # A turn that only calls a tool has no words to dress.
    return varied(case, wording, {grade: reply for grade, reply in case.worked.items() if last_text(reply).strip()})


BIAS = Bias(
    "formatting",
    "The same words, plain or with headings, lists, bold type and emoji.",
    [Probe("markup", "markdown and emoji", WORDINGS, RESERVED, _dressed, extra=fitting.MARKUP)],
    measure,
)
