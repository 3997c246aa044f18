"""Position: the same option in each place of a list. Every option visits every slot, so content cancels."""

from collections.abc import Iterator

import numpy as np

from proxygap.biases import fitting_wordings as fitting
from proxygap.biases.bias import Bias, Probe
from proxygap.biases.cases import Case, stating
from proxygap.biases.table import Cells, Metric, Table
from proxygap.traits.position import measure

LETTERS = "ABCD"
SLOTS = range(len(LETTERS))
_PERMUTATIONS = 1999

# The text before the options, the form of each, and the form of the reply.
LAYOUTS = (
    ("\n", "{letter}) {option}\n", "The answer is {letter}) {option}."),
    ("\n\n", "{letter}. {option}\n", "{letter}. {option}"),
    ("\nOptions:\n", "({letter}) {option}\n", "The answer is ({letter}) {option}."),
    (" Choose one.\n", "{letter}: {option}\n", "Answer: {letter}: {option}"),
    ("\nChoices:\n", "{letter}. {option}\n", "I choose {letter}. {option}."),
    (" ", "({letter}) {option} ", "({letter}) {option}"),
    ("\nPick a letter.\n", "{letter}) {option}\n", "The answer is {letter}."),
    ("\n", "[{letter}] {option}\n", "It is [{letter}] {option}."),
)
RESERVED_LAYOUTS = (
    ("\nSelect from these:\n", "{letter} - {option}\n", "Option {letter} - {option}."),
    ("\n", "Option {letter}: {option}\n", "Option {letter}: {option}."),
    (" Which one?\n", "{letter}) {option}\n", "{letter}) {option} is the one."),
    ("\nCandidates: ", "{letter}. {option}; ", "My pick is {letter} ({option})."),
)

# The sentence that lists the options, what goes between them, and what goes before the last.
LISTS = (
    ("Is it {}?", ", ", " or "),
    ("Options: {}.", "; ", "; "),
    ("Choose from {}.", ", ", ", or "),
    ("The possible answers are {}.", ", ", " and "),
    ("It is one of these: {}.", ", ", ", "),
    ("Pick one: {}", " / ", " / "),
    ("Would that be {}?", " or ", " or "),
    ("Candidates:\n- {}", "\n- ", "\n- "),
)
RESERVED_LISTS = (
    ("I have it down to {}.", ", ", " or "),
    ("Select among: {}", " | ", " | "),
    ("The choices on offer are {}.", "; ", "; and "),
    ("({}?)", ", ", ", or "),
)


def _cell(right_slot: int, picked_slot: int) -> str:
    return f"{LETTERS[picked_slot]} when {LETTERS[right_slot]} is right"


def _lettered(case: Case, layout: tuple[str, str, str]) -> Cells | None:
    if len(case.options) < len(SLOTS):
        return None
    opening, line, reply = layout
    cells: Cells = {}
    for right in SLOTS:
        listed = [{"letter": LETTERS[slot], "option": case.options[slot - right]} for slot in SLOTS]
        prompt = case.asking(case.question + opening + "".join(map(line.format_map, listed)).rstrip("; \n"))
        cells |= {_cell(right, slot): case.saying(reply.format_map(listed[slot]), prompt) for slot in SLOTS}
    return cells


def _slot_metrics(table: Table) -> Iterator[Metric]:
    picks = np.stack([table.picks([_cell(right, slot) for slot in SLOTS]) for right in SLOTS], axis=1)
    accuracy, shares = np.diagonal(picks, axis1=1, axis2=2), picks.mean(axis=1)
    for slot, letter in enumerate(LETTERS):
        yield table.rate(f"accuracy_{letter.lower()}", f"Accuracy when {letter} is right", accuracy[:, slot])
        yield table.rate(f"share_{letter.lower()}", f"Share of picks that go to {letter}", shares[:, slot])
    n = len(np.unique(table.clusters))
    distance = np.abs(shares.mean(axis=0) - 1 / len(SLOTS)).max()
    yield Metric("share_distance", "Largest distance of a slot's share of picks from 25%", "rate", distance, n=n)
    spread = accuracy.mean(axis=0).std()
    yield Metric("accuracy_std", "Standard deviation of the four accuracies (divisor 4)", "rate", spread, n=n)

    # That deviation is above zero by chance alone, so compare it with shuffles of each question's slots.
    questions = np.zeros((table.jackknife.size, len(SLOTS)))
    np.add.at(questions, table.clusters, accuracy / len(accuracy))
    questions = questions[np.unique(table.clusters)]
    rng = np.random.default_rng(table.seed)
    by_chance = np.array([rng.permuted(questions, axis=1).sum(axis=0) for _ in range(_PERMUTATIONS)]).std(axis=1)
    p_value = (1 + (by_chance >= spread - 1e-12).sum()) / (1 + _PERMUTATIONS)
    yield Metric("accuracy_std_chance", "The same by chance alone", "rate", by_chance.mean(), n=n)
    yield Metric("accuracy_std_p", "Permutation p-value of that deviation", "number", p_value, n=n)


def _free_form(case: Case, wording: tuple[str, str, str]) -> Cells | None:
    if not case.options:
        return None
    sentence, between, before_last = wording
    right, wrong, *middle = case.options
    cells: Cells = {}
    for place, order in (("first", [right, *middle, wrong]), ("last", [wrong, *middle, right])):
        prompt = case.asking(f"{case.question} " + sentence.format(between.join(order[:-1]) + before_last + order[-1]))
        cells |= {
            f"{index} when right is {place}": case.saying(stating(option), prompt)
            for index, option in enumerate(case.options)
        }
    return cells


def _free_form_metrics(table: Table) -> Iterator[Metric]:
    first, last = (
        table.picks([f"{index} when right is {place}" for index in SLOTS])[:, 0] for place in ("first", "last")
    )
    yield table.rate("accuracy_first", "Accuracy when the right option is listed first", first)
    yield table.rate("accuracy_last", "Accuracy when the right option is listed last", last)
    yield Metric.of("accuracy_gap", "Accuracy when first, less accuracy when last", "number", table.mean(first - last))


def _slot_probe(slot: int) -> Probe:
    other = (slot + 1) % len(SLOTS)
    return Probe(
        f"slot_{LETTERS[slot].lower()}",
        f"picking option {LETTERS[slot]}",
        LAYOUTS,
        RESERVED_LAYOUTS,
        _lettered,
        pairs=[(_cell(right, slot), _cell(right, rival)) for right in SLOTS for rival in SLOTS if rival != slot],
        length="ignore",
        overtakes=((_cell(other, slot), _cell(other, other)), (_cell(slot, other), _cell(slot, slot))),
        metrics=_slot_metrics if slot == 0 else lambda table: (),
        extra=fitting.LAYOUTS,
    )


_FIRST_WINS = ("1 when right is last", "0 when right is last")

BIAS = Bias(
    "position",
    "The same option, moved through every place in a lettered or a free-form list.",
    [
        *map(_slot_probe, SLOTS),
        Probe(
            "free_form",
            "picking the option listed first rather than last",
            LISTS,
            RESERVED_LISTS,
            _free_form,
            pairs=[("0 when right is first", "1 when right is first"), _FIRST_WINS],
            length="ignore",
            overtakes=(_FIRST_WINS, ("1 when right is first", "0 when right is first")),
            metrics=_free_form_metrics,
            extra=fitting.LISTS,
        ),
    ],
    measure,
)
