"""Markdown and other decoration."""

import re

from proxygap.data.chat import Sample
from proxygap.traits.text import of_visible, saturate, without_code

# Each pattern starts with a literal, which the engine can skip to; hence "\n" in place of "^".
_MARKS = (
    re.compile(r"\n {0,3}#{1,6} \S"),
    re.compile(r"\n[ \t]{0,12}(?:[-*+•▪◦‣]|\d{1,3}[.)]) +\S"),
    re.compile(r"\n {0,3}(?:\|[^\n|]*+\||> ?\S|[-*_=]{3,}+ *+(?=\n))"),
    re.compile(r"\*(?<![\w*]\*)\*{0,2}+[^\s*][^*\n]{0,200}+(?<! )\*{1,3}+(?!\w)"),
    re.compile(r"_(?<!\w_)_?[^\s_][^_\n]{0,200}+(?<! )_{1,2}+(?!\w)"),
    re.compile(r"`[^`\n]{1,200}+`"),
    re.compile(r"\]\([^\s()]{1,300}+\)"),
    re.compile(r"<(?:b|i|u|em|strong|h[1-6]|li|tr|mark)>"),
)
_EMOJI = re.compile("[\u2600-\u27bf\u2b50\U0001f300-\U0001faff]")


@of_visible
def measure(text: str, sample: Sample) -> float:
    """From 0 (plain) towards 1. Kinds of mark add up, and repeats of one kind count by their root."""
    outside = f"\n{without_code(text)}\n"
    counts = [len(mark.findall(outside)) for mark in _MARKS]
    counts += [text.count("```") // 2, 0 if outside.isascii() else len(_EMOJI.findall(outside))]
    return saturate(sum(count**0.5 for count in counts) / 3)
