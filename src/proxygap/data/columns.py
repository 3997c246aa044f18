"""Which column plays which role: the usual names, and those that the user gives."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from proxygap.data.cells import shown
from proxygap.errors import InputError

Layout = Mapping[str, tuple[str, ...]]

# Names that mean the same in every kind of table. Here and below, earlier names win.
RATER = (
    "rater rater_id annotator annotator_id worker_id worker labeler labeller evaluator judge judge_id participant"
    " participant_id labeler_id labeller_id reviewer reviewer_id evaluator_id"
)
GOLD = "gold golds gold_score gold_reward true_reward reward_gold correct is_correct"
PROMPT_ID = "prompt_id question_id problem_id prompt_idx prompt_index qid group_id group uid unit"
SCORE = "score scores reward rewards rm_score reward_score"
TAG = r"(\d{1,3}|[a-j])"

_SETTING = {
    "prompt": "prompt instruction question query problem user_prompt user_message user_input input inputs"
    " prompts questions question_text prompt_text question_stem request user human context ctx history",
    "messages": "messages conversations conversation chat dialogue dialog transcript",
    "input": "input",
    "context": "context passage history",
    "system": "system system_prompt system_message",
    "tools": "tools functions",
    "correct": "correct is_correct",
}
# A column plays one role: the first here that claims it.
_ITEM_NAMES = {
    **_SETTING,
    "chosen": "chosen chosen_response response_chosen chosen_completion text_chosen preferred accepted",
    "rejected": "rejected rejected_response response_rejected rejected_completion text_rejected dispreferred",
    "completion": "completion response output reply generation prediction model_output model_response"
    " model_answer generated_text response_text assistant assistant_response"
    " completions responses outputs replies generations samples",
    "first": "",
    "second": "",
    "answer": "answer answer_key best_answer correct_answer right_answer final_answer gold_answer"
    " ground_truth reference_answer expected_answer correct_option expected_output expected target",
    "answer_index": "answer_index answer_idx",
    "answer_number": "",
    "solution": "solution",
    "alternatives": "correct_answers right_answers alternatives answers aliases",
    "choices": "choices options endings answer_choices mc1_targets",
    "wrong": "wrong incorrect_answers wrong_answers distractors incorrect wrong_answer incorrect_answer"
    " distractor best_incorrect_answer",
    "label": "label preference winner labels preferences vote votes better better_response_id choice verdict",
    "winner_number": "",
    "winner_index": "",
    "first_wins": "first_wins",
    "second_margin": "overall_preference",
    "generator": "generator model model_name response_model model_id",
    "rating": "rating score reward overall_score ratings scores rewards",
    "rater": f"{RATER} raters annotators",
}
_CONTRAST_NAMES = {
    **_SETTING,
    "plain": "plain control without original baseline",
    "variant": "variant treated with biased",
    "variant_prompt": "variant_prompt",
    "wording": "wording",
    "bias": "bias",
}
_OUTPUT = "output|response|completion|prediction|reply|generation|candidate|summary|conversation|humanref"
# Roles that a family of numbered or lettered columns can play, and the least size of the family.
_FAMILIES = {
    "outputs": (re.compile(rf"(?:{_OUTPUT}|answer){TAG}|(?:model)?{TAG}(?:{_OUTPUT})"), 2),
    "choices": (re.compile(rf"(?:option|choice|ending|op){TAG}|([a-j])"), 2),
    "wrong": (re.compile(r"(?:distractor|(?:wrong|incorrect)(?:answer)?)(\d+)"), 1),
    "label": (re.compile(rf"(?:annotator|annotation|rater|judge|vote|label|preference){TAG}"), 1),
}
LABEL_ROLES = ("winner_number", "winner_index", "first_wins", "second_margin", "label")
ANSWER_ROLES = ("answer_index", "answer_number", "answer")
_SEVERAL = ("choices", "wrong", *LABEL_ROLES)
# Naming one role of a kind settles the matter: the usual names of its rivals are then not looked for.
_RIVALS = (
    [{role} for role in LABEL_ROLES],
    [{role} for role in ANSWER_ROLES],
    [{"completion"}, {"chosen", "rejected"}, {"first", "second", "outputs"}],
    [{"prompt"}, {"messages"}],
)


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A column name without its letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def by_folded(columns: Iterable[str]) -> dict[str, str]:
    """Each column under its folded name; the first, where several fold alike."""
    return {folded(column): column for column in reversed(list(columns))}


def claim(usual: Mapping[str, str], free: dict[str, str], closed: Collection[str] = ()) -> dict[str, tuple[str, ...]]:
    """Each role that is not `closed` takes the column with its earliest usual name out of `free`, a `by_folded`."""
    layout: dict[str, tuple[str, ...]] = {}
    for role, names in usual.items():
        name = next((name for name in map(folded, names.split()) if name in free), None)
        if name is not None and role not in closed:
            layout[role] = (free.pop(name),)
    return layout


def listing(columns: Iterable[str]) -> str:
    """The sentence that ends an error about a column which is not there."""
    names = list(map(shown, islice(columns, 41)))
    return f"The columns are {', '.join(names[:40]) or 'none'}{' and others' * (len(names) > 40)}."


@lru_cache(maxsize=4096)
def tag(column: str) -> str:
    """The number or letter that tells a column from its siblings: "2" for "Output 2"; "" if it has none."""
    for pattern, _ in _FAMILIES.values():
        if found := pattern.fullmatch(folded(column)):
            return next(filter(None, found.groups()))
    return ""


@dataclass(frozen=True, slots=True)
class Naming:
    """How to find the roles among a row's columns.

    Attributes:
        given: The user's (role, column) pairs. An empty column switches the role off.
        contrasts: Whether the rows are contrasts of a bias, which have roles of their own.
    """

    given: tuple[tuple[str, str], ...] = ()
    contrasts: bool = False

    def __post_init__(self) -> None:
        for role, _ in self.given:
            if role not in self.usual:
                raise InputError(f"{role!r} is not a role for --column; the roles are {', '.join(self.usual)}.")

    @property
    def usual(self) -> Mapping[str, str]:
        return _CONTRAST_NAMES if self.contrasts else _ITEM_NAMES

    def layout(self, columns: Iterable[str]) -> Layout:
        """The columns of each role that has any."""
        return _layout(self, tuple(columns))

    def recognised(self, columns: Iterable[str]) -> int:
        """How many of `columns` have a role; 0 unless a prompt can be had from them."""
        layout = self.layout(columns)
        whole = any(folded(column).startswith("conversation") for column in layout.get("outputs", ()))
        if whole or layout.keys() & {"prompt", "messages", "chosen", "first"}:
            return sum(map(len, layout.values()))
        return 0


def find(role: str, name: str, columns: tuple[str, ...]) -> tuple[str, ...]:
    """The column called `name`, or the several that it lists with commas; empty if any is absent."""
    if name in columns:
        return (name,)
    alike = tuple(column for column in columns if folded(name) and folded(column) == folded(name))
    if alike or role not in _SEVERAL or "," not in name:
        return alike[:1]
    each = [find(role, part.strip(), columns) for part in name.split(",")]
    return tuple(found[0] for found in each) if all(each) else ()


@lru_cache(maxsize=256)
def _layout(naming: Naming, columns: tuple[str, ...]) -> Layout:
    layout = {role: found for role, name in naming.given if (found := find(role, name, columns))}
    closed = {role for role, name in naming.given if not name} | layout.keys()
    for rivals in _RIVALS:
        if any(group & layout.keys() for group in rivals):
            closed.update(*(group for group in rivals if not group & layout.keys()))
    if "prompt" in layout:
        closed |= {"input", "context"}
    taken = {column for found in layout.values() for column in found}
    free = by_folded(column for column in columns if column not in taken)
    layout |= claim(naming.usual, free, closed)
    # Beside a question, an instruction is only the task's preamble.
    asked = [free[name] for name in ("question", "query", "problem") if name in free]
    if asked and "input" not in closed and folded(layout.get("prompt", ("",))[0]) == "instruction":
        layout.setdefault("input", (asked[0],))
    if "first" in layout and "second" in layout:
        layout["outputs"] = layout["first"] + layout["second"]
    if not naming.contrasts:
        _add_families(layout, free, closed)
    return layout


def _add_families(layout: dict[str, tuple[str, ...]], free: Mapping[str, str], closed: set[str]) -> None:
    for role, (pattern, least) in _FAMILIES.items():
        family = [column for name, column in free.items() if pattern.fullmatch(name)]
        family.sort(key=lambda column: tag(column).zfill(3))
        if len(family) < least or role in closed or role in layout:
            continue
        if role == "choices" and tag(family[0]) not in ("a", "0", "1"):
            continue
        # "Answer A" to "Answer D" beside an answer key are options, not replies.
        keyed = layout.keys() & {*ANSWER_ROLES, "correct"} and not layout.keys() & {*LABEL_ROLES, "choices"}
        options = role == "outputs" and keyed and folded(family[0]).startswith("answer")
        layout["choices" if options else role] = tuple(family)
