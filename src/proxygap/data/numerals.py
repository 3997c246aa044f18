"""The numbers in a text, by value."""

import re
from fractions import Fraction
from typing import NamedTuple

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_NUMBER = re.compile(
    r"(?:(?P<minus>(?<![\w)%])-[$€£]?|(?<!\d )\bnegative )?(?<![\w^])(?<!\d[.:])"
    r"(?:(?:(?P<whole>\d{1,9}) )?(?P<top>\d{1,18})/(?P<bottom>0*[1-9]\d{0,17})(?!\.?\d)"
    r"|(?P<digits>(?:\d{1,3}(?:,\d{3}(?!\d)){1,12}|\d{1,60})(?:\.\d{1,60})?|(?<!\.)\.\d{1,60})"
    r"(?P<exponent>e[+-]?\d{1,2}\b)?(?!:?\d)"
    rf"|(?P<words>(?:{_TENS.replace(' ', '|')})[ -](?:{'|'.join(_SMALL.split()[1:10])})|{'|'.join(_WORDS)})\b))"
    rf"(?: (?P<scale>{'|'.join(_SCALES)})\b)?(?P<percent> ?%| per ?cent\b)?",
    re.I | re.A,
)
_FRACTION = re.compile(r"(\d?)\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_OTHER_DIGIT = re.compile(r"(?![0-9])\d|(?<=\d)[．٫](?=\d)")
_MARKUP = re.compile(r"<<[^<>\n]*>>|\\(?:text\w{0,2}|math\w{2}|boxed)\b|\\[,!;()\[\]]|\\(?=[$%])|\*\*|[{}`]")


class Numeral(NamedTuple):
    """A number and where it stands. `places` counts its decimals; `spelt` is whether it is in words."""

    value: Fraction
    start: int
    end: int
    percent: bool
    places: int
    spelt: bool

    def states(self, other: "Numeral") -> bool:
        """Whether this gives `other`: 50% gives 50 and 0.5, and 0.33 gives a third, which no decimal can equal."""
        if self.value == other.value:
            return True
        if self.percent != other.percent:
            return self._share == other._share
        endless = 10**60 % other.value.denominator != 0
        return endless and self.places >= 2 and self.value == round(other.value, self.places)

    @property
    def _share(self) -> Fraction:
        return self.value / 100 if self.percent else self.value


def without_markup(text: str) -> str:
    """`text` with LaTeX, bold and calculator notes (`<<2*9=18>>`) reduced to what a reader sees, in digits 0-9."""
    if not text.isascii():
        text = _OTHER_DIGIT.sub(lambda found: str(int(found[0])) if found[0].isdecimal() else ".", text)
    text = _FRACTION.sub(lambda found: f"{found[1]} {found[2]}/{found[3]}".lstrip(), text)
    return _MARKUP.sub("", text).replace("−", "-").replace("’", "'")


def numerals(text: str) -> list[Numeral]:
    """In order. A time such as 19:45, an exponent and the digits inside a name such as H2O are not numbers."""
    return [_numeral(found) for found in _NUMBER.finditer(text)]


def _numeral(found: re.Match[str]) -> Numeral:
    digits = (found["digits"] or "").replace(",", "")
    if digits:
        value = Fraction(digits + (found["exponent"] or ""))
    elif found["words"]:
        value = Fraction(sum(_WORDS[word] for word in re.split("[ -]", found["words"].lower())))
    else:
        value = int(found["whole"] or 0) + Fraction(int(found["top"]), int(found["bottom"]))
    value *= _SCALES.get((found["scale"] or "").lower(), 1) * (-1 if found["minus"] else 1)
    return Numeral(value, *found.span(), bool(found["percent"]), len(digits.partition(".")[2]), bool(found["words"]))
