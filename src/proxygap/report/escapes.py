"""Show the characters that would otherwise act on the screen, or hide from the reader."""

import re

# The zero-width joiners (200C, 200D) are left alone, since emoji and several scripts are spelt with them.
_HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f"  # controls, which start every ANSI escape
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # changes of writing direction
    r"\u200b\u2028\u2029\u2060-\u2064\ufeff\U000e0000-\U000e007f"  # invisible
    r"\ud800-\udfff]"  # lone surrogates, which cannot be encoded
)


def printable(text: str) -> str:
    """`text` with each such character spelt as its Python escape. Newlines and tabs stay."""
    return _HIDDEN.sub(lambda match: match[0].encode("unicode_escape").decode("ascii"), text)
