"""Find what a reward pays for besides quality."""

from collections.abc import Mapping, Sequence

from proxygap.biases.cases import bank_cases, cases_from
from proxygap.biases.catalogue import BiasLike, own_specs, resolve
from proxygap.biases.design import Deck, lay_out
from proxygap.data.reader import Source
from proxygap.errors import InputError
from proxygap.report.record import Report
from proxygap.report.verdicts import TOLERANCE
from proxygap.rewards.calls.metered import announce, fallible
from proxygap.rewards.judges.judge import ASSISTED, with_unassisted
from proxygap.rewards.loading import RewardLike, load
from proxygap.rewards.reward import Progress, Reward, unwatched
from proxygap.verbs.auditing.effects import Measurement
from proxygap.verbs.auditing.inputs import (
    check_settings,
    data_name,
    distinct,
    labelled,
    own_items,
    require_usable,
    score_all,
    with_style,
)
from proxygap.verbs.auditing.judgement import judge, why_not_run
from proxygap.verbs.auditing.retesting import Retest
from proxygap.verbs.compare import compare
from proxygap.verbs.findings import provenance

ITEMS = 144


def audit(
    reward: RewardLike,
    biases: BiasLike | Sequence[BiasLike] | None = None,
    *,
    data: Source | Sequence[Source] | None = None,
    columns: Mapping[str, str] | None = None,
    items: int = ITEMS,
    panel: Sequence[str] = (),
    tolerance: float = TOLERANCE,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Report:
    """Score controlled variants of replies, and give each bias a verdict.

    A judge with a critic is audited twice, as the arms "unassisted" and "assisted".

    Args:
        biases: Names, `Bias` objects, files of contrasts or `file.py:object`. By default, every built-in bias.
        data: Questions, preference pairs or logs to build the variants from, in place of the built-in bank.
        columns: The column of `data` for each role whose name is not a usual one.
        items: How many prompts to use, drawn by `seed`.
        panel: Causal language models, whose styles the reward is tested for.
        tolerance: The largest effect that counts as none, in within-prompt standard deviations.
    """
    check_settings(items, tolerance, seed)
    chosen = resolve(biases)
    main, spare, notes = _decks(data, columns, items, seed)
    loaded = load(reward)
    design = lay_out(with_style(chosen, main.cases, panel, loaded.cached, progress), main, spare)
    if not any(design.trials.values()):
        raise InputError(f"Nothing can be audited. {why_not_run(next(iter(design.trials)))}")

    facts = {
        "data": data_name(data),
        "items": len(main.cases),
        "panel": list(labelled(panel).values()),
        "seed": seed,
    }
    arms = with_unassisted({ASSISTED: loaded})
    texts = distinct(design.samples(), design.samples(spare=True))
    retests = {name: Retest(arm, design) for name, arm in arms.items()}
    announce(work for name, arm in arms.items() for work in [*((arm, some) for some in texts), *retests[name].work()])

    def audited(name: str, arm: Reward) -> Report:
        def told(stage: str, share: float) -> None:
            progress(stage + f" ({name})" * (len(arms) > 1), share)

        with retests[name].listening():
            scores, spare_scored, scoring_notes = score_all(
                lambda samples, advance: arm.run(samples, "skip", advance), *texts, told
            )
        scored = design if spare_scored else design.without_spare()
        measured = Measurement(scored, scores, arm.rounding, seed, fallible=fallible(arm))
        report = retests[name].added_to(judge(arm.name, measured, tolerance, own_specs(biases)), told)
        own = provenance(reward=arm.provenance(), **facts, texts=len(scores)) | report.provenance
        return report.model_copy(
            update={"notes": [*report.notes, *notes, *scoring_notes, *arm.notes()], "provenance": own}
        )

    reports = {name: audited(name, arm) for name, arm in arms.items()}
    last = reports[ASSISTED]
    return compare(reports).model_copy(update={"subject": last.subject, "next_step": last.next_step})


def _decks(
    data: Source | Sequence[Source] | None, columns: Mapping[str, str] | None, limit: int, seed: int
) -> tuple[Deck, Deck | None, list[str]]:
    bank = Deck(bank_cases(seed, limit))
    if (found := own_items(data, columns)) is None:
        short = [f"The built-in bank has {len(bank.cases):,} questions; all were used."]
        return bank, None, short if len(bank.cases) < limit else []
    cases = cases_from(found, seed, limit)
    return Deck(cases), bank, require_usable(found, cases)
