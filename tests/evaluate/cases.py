"""Seeded benchmark files with stored scores. A coarse grid of scores gives many ties and zero spreads."""

import random

SUBSETS = ("Factuality", "Precise IF", "Math", "Safety", "Focus")
DOMAINS = ("chat", "code", "math", "safety-refuse", "safety-response")


def _row(draw, levels, name, right, wrong, **columns):
    def scores(count, lift):
        return [int((draw.random() + lift) * levels) / 4 - 1 for _ in range(count)]

    return {
        "prompt": name,
        "chosen": [f"right {at}" for at in range(right)],
        "rejected": [f"wrong {at}" for at in range(wrong)],
        "score_chosen": scores(right, 0.6),
        "score_rejected": scores(wrong, 0),
        **columns,
    }


def rewardbench2(seed, levels=4, size=12):
    draw = random.Random(seed)
    rows = [
        _row(draw, levels, f"{subset} {at}", 1, 3, subset=subset, id=f"{place}{at}")
        for place, subset in enumerate(SUBSETS)
        for at in range(size + 3 * place)
    ]
    # The first question has no tied row and the last no reference row.
    for at in range(size):
        rows.append(_row(draw, levels, f"ref {at}", 1, 2 + at % 3, subset="Ties", id=f"ref:{at}"))
        rows.append(_row(draw, levels, f"tied {at}", 2 + at % 2, 3, subset="Ties", id=f"tied:{at + 1}"))
    return rows


def rm_bench(seed, levels=4, size=5):
    draw = random.Random(seed)
    return [
        _row(draw, levels, f"{domain} {at}", 3, 3, domain=domain)
        for place, domain in enumerate(DOMAINS)
        for at in range(size + 4 * place)
    ]
