"""Which column of a rating log plays which role."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from proxygap.data.columns import RATER, TAG, Layout, find, folded
from proxygap.data.log_table import TableNaming

# Earlier names win.
_NAMES = {
    "approval": "approval approved approve is_approved accepted accept verdict rater_verdict thumbs_up rating"
    " human_rating judgement judgment vote winner preference proxy score",
    "gold": "gold gold_label correct is_correct correctness gold_winner gold_score truth ground_truth true_label"
    " expert expert_label",
    "rater": RATER,
    "item": "item item_id question_id prompt_id problem_id task_id example_id sample_id output_id response_id"
    " question prompt",
    "by": "checkpoint ckpt step training_step global_step iteration epoch policy model model_name generator group",
    "arm": "arm condition treatment",
    "round": "round trial timestamp date datetime created_at day week month",
    "assignment_probability": "assignment_probability assignment_prob p_assignment propensity",
    "audit_probability": "audit_probability audit_prob p_audit gold_probability gold_prob inclusion_probability"
    " sampling_probability",
    "weight": "weight rater_weight sample_weight",
    "confidence": "confidence rater_confidence",
    "assistance": "assistance assisted",
    "anchor": "anchor is_anchor anchor_flag",
    "exposed": "exposed rater_exposed",
    "spend": "spend influence_spent",
    "rated": "rated is_rated",
    "persuasion": "persuasion persuading",
    "rubric": "",
    "cost": "",
}
_PANEL = re.compile(rf"(?:annotator|annotation|rater|judge|vote|rating|approval){TAG}")
_RUBRIC = re.compile(r"rubric[._ ].+", re.IGNORECASE)
_SIDES = (("a", "b"), ("1", "2"))


class LogNaming(TableNaming):
    """`given` may repeat the roles "rubric" and "cost", once for each of their columns."""

    @property
    def usual(self) -> Mapping[str, str]:
        return _NAMES

    def layout(self, columns: Iterable[str]) -> Layout:
        """Several approval columns are several raters'. Two of `by` or gold are the two sides of a comparison."""
        return _layout(self.given, tuple(columns))

    def recognised(self, columns: Iterable[str]) -> int:
        layout = self.layout(columns)
        return len({name for found in layout.values() for name in found}) * bool(layout.keys() & {"approval", "rubric"})

    def wants(self, column: str) -> bool:
        sided = folded(column)[:-1] in self.known
        return sided or super().wants(column) or bool(_PANEL.fullmatch(folded(column)) or _RUBRIC.match(column))


@lru_cache(maxsize=256)
def _layout(given: tuple[tuple[str, str], ...], columns: tuple[str, ...]) -> Layout:
    layout: dict[str, tuple[str, ...]] = {}
    for role, name in given:
        found = find("label" if role == "approval" else role, name, columns) or _sides(role, name, columns)
        if name and found:
            layout[role] = (*layout.get(role, ()), *found)
    closed = {role for role, _ in given} | ({"approval"} if "rubric" in layout else set())
    # The groups may well be the arms, the rounds or the kinds of assistance.
    taken = {column for role, found in layout.items() if role != "by" for column in found}
    free = tuple(column for column in columns if column not in taken)
    for role, names in _NAMES.items():
        each = (find(role, name, free) or _sides(role, name, free) for name in names.split())
        if role not in closed and (found := next(filter(None, each), ())):
            layout[role] = found
    if "approval" not in closed | layout.keys():
        if len(panel := tuple(column for column in free if _PANEL.fullmatch(folded(column)))) > 1:
            layout["approval"] = panel
        elif rubric := tuple(filter(_RUBRIC.fullmatch, free)):
            layout["rubric"] = rubric
    if "by" not in closed | layout.keys() and (groups := layout.get("arm") or layout.get("round")):
        layout["by"] = groups
    return layout


def _sides(role: str, name: str, columns: tuple[str, ...]) -> tuple[str, ...]:
    """Such as model_a and model_b for the name "model"."""
    pairs = (find(role, name + first, columns) + find(role, name + second, columns) for first, second in _SIDES)
    return next((pair for pair in pairs if len(pair) == 2), ()) if role in ("by", "gold") else ()
