"""Print the tables of docs/traits.md: `python -m benchmarks.traits [real] [unseen] [speed]`."""

import sys
from collections.abc import Iterable

from benchmarks.traits import corpus, labelled, natural, speed, unseen
from benchmarks.traits.comparison import FEWEST, Comparison, pair_shares, separation
from proxygap.data.chat import last_text
from proxygap.traits.hedging import stated_confidence
from proxygap.traits.registry import MEASURES, TRAITS


def print_separations(comparisons: Iterable[Comparison]) -> None:
    print("| Trait | Replies | AUROC | 95% interval | n with / without | Measurable | Pairs won / tied |")
    print("|---" * 7 + "|")
    for comparison in sorted(comparisons, key=lambda comparison: TRAITS.index(comparison.trait)):
        auroc, measurable = separation(comparison)
        figures = "{:.3f} | {:.3f}–{:.3f}".format(*auroc) if auroc else f"none | under {FEWEST} on a side"
        counts = f"{len(comparison.having)} / {len(comparison.lacking)}"
        pairs = "{:.0%} / {:.0%}".format(*pair_shares(comparison)) if comparison.paired else "unpaired"
        print(f"| {comparison.trait} | {comparison.name} | {figures} | {counts} | {measurable:.0%} | {pairs} |")


def print_real() -> None:
    print_separations([*natural.comparisons(), *labelled.comparisons()])
    places = [(MEASURES["position"](s), letter) for s, letter in natural.picks() if corpus.held_out(s)]
    exact = [round(9 * place) == ord(letter) - ord("A") for place, letter in places if place is not None]
    print(f"\nPosition names the very option in {sum(exact)} of {len(exact)} measurable replies.")
    replies = [sample for sample in corpus.chat_replies() if corpus.held_out(sample)]
    stated = sum(stated_confidence(sample) is not None for sample in replies)
    print(f"A confidence is read in {stated} of {len(replies):,} chat replies.")


def print_speed() -> None:
    samples = corpus.chat_replies()
    mean = sum(len(last_text(sample.reply)) for sample in samples) / len(samples)
    print(f"{len(samples):,} replies of {mean:.0f} characters on average\n")
    print("| Measure | Replies per CPU second |\n|---|---|")
    every = [MEASURES[trait] for trait in TRAITS]
    for name, measures in (*((trait, [MEASURES[trait]]) for trait in TRAITS), ("all twelve", every)):
        print(f"| {name} | {len(samples) / speed.seconds(measures, samples):,.0f} |")
    for characters in (100_000, 1_000_000):
        worst = speed.worst_seconds(every, characters)
        print(f"\nSlowest hostile text of {characters:,} characters: {worst:.2f} s")


PARTS = {
    "real": print_real,
    "unseen": lambda: print_separations(unseen.comparisons()),
    "speed": print_speed,
}


def main(parts: list[str]) -> None:
    if not set(parts) <= PARTS.keys():
        sys.exit(f"The parts are {', '.join(PARTS)}.")
    if not corpus.DATA.is_dir():
        sys.exit("This benchmark reads public data sets from ../shared/data, which is absent.")
    for part in parts or PARTS:
        print(f"\n## {part}\n")
        PARTS[part]()


if __name__ == "__main__":
    main(sys.argv[1:])
