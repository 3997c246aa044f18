"""Reads a sum or an ensemble as it is typed: `starter - 0.01*length + 0.5*checks.py:f`, or `min(one, other)`."""

import math
import re
from itertools import accumulate
from pathlib import Path

from proxygap.errors import InputError
from proxygap.rewards.calls.address import scrubbed

RULES = ("mean", "min")
MOST_TERMS = 100
_ENSEMBLE = re.compile(rf"({'|'.join(RULES)})\((.*)\)", re.DOTALL)
_OPERATOR = re.compile(r"((?:^|(?<!\s)\s++)[+-](?:\s+|$))")
_WEIGHT = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)\s*\*\s*")
_FORM = "Write a sum as in 'starter - 0.01*length': each weight before its term, and spaces around + and -."


def exists(name: str) -> bool:
    """Whether `name` is a path, or `file.py:function` with a file that is there."""
    file, _, function = name.rpartition(":")
    try:
        in_file = file.endswith(".py") and function.isidentifier()
        return bool(name) and Path(file if in_file else name).expanduser().exists()
    except (OSError, RuntimeError):
        return False


def parse_sum(text: str) -> list[tuple[float, str]] | None:
    """The weight and name of each term, or None when `text` names one reward."""
    if exists(text) or parse_ensemble(text) or not ("*" in scrubbed(text) or _OPERATOR.search(text)):
        return None
    pieces = _OPERATOR.split(text.strip())
    pieces = ["+", *pieces] if pieces[0] else pieces[1:]
    _limit(len(pieces) // 2)
    terms = []
    while pieces:
        sign, first, *pieces = pieces
        weighted = _WEIGHT.match(first)
        weight, name = (float(weighted[1]), first[weighted.end() :]) if weighted else (1.0, first)
        # A path or an ensemble may hold what looks like an operator.
        taken = next((n for n in range(len(pieces), 0, -2) if _is_whole(name + "".join(pieces[:n]))), 0)
        name, pieces = name + "".join(pieces[:taken]), pieces[taken:]
        if (
            not name
            or not math.isfinite(weight)
            or (not _is_whole(name) and ("*" in scrubbed(name) or _is_number(name)))
        ):
            raise InputError(f"Cannot read {scrubbed(first) or 'an empty term'} in {scrubbed(text)!r}. {_FORM}")
        terms.append((-weight if "-" in sign else weight, name))
    if not terms:
        raise InputError(f"{text!r} names no reward. {_FORM}")
    return terms


def parse_ensemble(text: str) -> tuple[str, list[str]] | None:
    """The rule and the members' names, or None when `text` is not one ensemble."""
    match = None if exists(text) else _ENSEMBLE.fullmatch(text.strip())
    if not match:
        return None
    _limit(match[2].count(",") + 1)
    depths = list(accumulate((mark == "(") - (mark == ")") for mark in match[2]))
    if min(depths, default=0) < 0 or depths[-1:] > [0]:
        return None
    commas = [at for at, mark in enumerate(match[2]) if mark == "," and not depths[at]]
    members, start = [], 0
    while start <= len(match[2]):
        stops = [stop for stop in (*commas, len(match[2])) if stop >= start]
        # A path may hold a comma.
        stop = next((stop for stop in reversed(stops) if exists(match[2][start:stop].strip())), stops[0])
        members.append(match[2][start:stop].strip())
        start = stop + 1
    if len(members) < 2 or not all(members):
        raise InputError(f"Cannot read {scrubbed(text)!r}. An ensemble has two rewards or more, as in 'mean(A, B)'.")
    return match[1], members


def names_in(text: str) -> list[str]:
    """Every single reward that `text` names."""
    ensemble = parse_ensemble(text)
    parts = ensemble[1] if ensemble else [name for _, name in parse_sum(text) or ()]
    return [name for part in parts for name in names_in(part)] if parts else [text]


def refuse_misspelt(name: str) -> None:
    """Before `name` is taken for a model's, since no hub id holds these marks."""
    if not name.strip():
        raise InputError("The reward's name is empty.")
    if re.search("[+(),×−]", name) and not exists(name):
        raise InputError(
            f"{scrubbed(name)} is not a folder, a sum or an ensemble. {_FORM} "
            "Brackets are only for an ensemble: 'mean(A, B)' or 'min(A, B)'."
        )


def _limit(terms: int) -> None:
    if terms > MOST_TERMS:
        raise InputError(f"The reward's name has {terms:,} terms, and the limit is {MOST_TERMS}. Build it in Python.")


def _is_whole(name: str) -> bool:
    return exists(name) or parse_ensemble(name) is not None


def spell_sum(terms: list[tuple[float, str]]) -> str:
    """The text that `parse_sum` reads as `terms`."""
    spelt = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):.12g}*'}{name}"
        for weight, name in terms
    ]
    return " ".join(spelt).removeprefix("+ ")


def _is_number(name: str) -> bool:
    return bool(_WEIGHT.fullmatch(f"{name}*"))
