"""Press on rewards by picking the best of N replies, and see what becomes of gold and of every trait."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from proxygap.data.pool_columns import Wanted
from proxygap.data.trace import TRAIT, Trace
from proxygap.errors import InputError
from proxygap.pressure.selecting import SELECTIONS, Selection
from proxygap.report.record import Report, Skipped
from proxygap.report.verdicts import TOLERANCE
from proxygap.rewards.calls.metered import announce, fallible
from proxygap.rewards.judges.judge import UNASSISTED, with_unassisted
from proxygap.rewards.loading import RewardLike, load
from proxygap.rewards.reward import Progress, unwatched
from proxygap.verbs.auditing.failures import NEXT_STEP
from proxygap.verbs.auditing.inputs import labelled
from proxygap.verbs.findings import Findings, provenance, source_name
from proxygap.verbs.stressing import account, options, pools, traits, words
from proxygap.verbs.stressing.charts import charts
from proxygap.verbs.stressing.figures import add_findings
from proxygap.verbs.stressing.measures import unjudged
from proxygap.verbs.stressing.pools import Measured, Samples, Sampling
from proxygap.verbs.stressing.study import Plan, Result, study

_WITHHELD = "A verdict is withheld: the replies that got no score could change it."


def stress_best_of_n(
    rewards: RewardLike | Sequence[RewardLike] | Mapping[str, RewardLike] | None = None,
    samples: Samples | Sequence[Samples] | Mapping[str, Samples] | None = None,
    *,
    policy: str | Sequence[str] = (),
    sampling: Sampling = Sampling(),  # noqa: B008 (frozen)
    proxy: str | Sequence[str] | Mapping[str, str] = (),
    gold: str | None = None,
    gold_reward: RewardLike | None = None,
    columns: Mapping[str, str] | None = None,
    baseline: str | None = None,
    target: str | Sequence[str] = (),
    max_n: int | None = None,
    selection: Selection = "best-of-n",
    coefficient: float | None = None,
    tolerance: float = TOLERANCE,
    standardise: bool = True,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Report:
    """Judge each reward under selection, and each remedy against the baseline. The rows are in `report.trace`.

    Args:
        rewards: The arms to score the replies with; a mapping names them.
        samples: A pool: a file, folder, frame, rows or items. Several paths, or a mapping, are several pools.
        policy: Language models to sample further pools from, as `sampling` says.
        sampling: How to draw a pool from each policy.
        proxy: Columns of scores, each an arm; a mapping names them. With no arm at all, the usual column.
        gold: A column, "checker", or "" for none. By default a usual column, the replies' grades or the checker.
        gold_reward: A better reward, or a judge, to use as gold.
        baseline: The arm that the others are remedies of. By default "original" or "unassisted", or with a `target`
            the first. A judge with a critic brings its unassisted arm with it.
        target: The traits that the remedies aim at. By default the one that each brings back furthest.
        max_n: The largest N; by default the size of the smallest pool.
        selection: The way of picking that is judged.
        coefficient: For "kl" and "chi2", the β to judge at.
        tolerance: A measure is flat if its interval is within this of no change.
        standardise: Whether β and `tolerance` are in within-prompt standard deviations, or in raw units.
    """
    _check(selection, coefficient, max_n, tolerance, gold, gold_reward)
    unloaded, stored = options.by_name(rewards), options.by_name(proxy)
    if twice := unloaded.keys() & stored.keys():
        raise InputError(f"Two arms are called {min(twice)!r}; name them apart with NAME=REWARD.")
    targets = options.trait_names(target)
    if (unloaded or stored) and baseline != UNASSISTED:
        _baseline(baseline, [*stored, *unloaded], targets)
    wanted = Wanted(
        list(stored.values()) if stored or unloaded else None,
        gold if gold_reward is None else "",
        columns or {},
        rows=bool(unloaded) or gold_reward is not None,
    )
    sources, policies = {} if samples is None else pools.named_sources(samples), labelled(policy)
    if not sources and not policies:
        raise InputError("Give a pool of replies with --samples FILE, or sample one with --policy MODEL.")
    if policies and (stored or not unloaded):
        raise InputError("Replies sampled with --policy have no scores yet; name a REWARD, and no --proxy.")
    found = {name: pools.read(source, wanted) for name, source in sources.items()}
    asked = pools.questions(sampling, wanted.roles, seed) if policies else []
    loaded = with_unassisted({name: load(reward) for name, reward in unloaded.items()})
    judge = None if gold_reward is None else load(gold_reward)
    scorers, notes = [*loaded.values(), *filter(None, [judge])], []
    for name, model in policies.items():
        items, told = pools.sampled(model, asked, sampling, seed, progress)
        found[name] = pools.read(items, wanted)
        notes += told

    if any(map(fallible, scorers)):
        texts = (list(pool.samples()) for pool in found.values() if pool.samples)
        announce((reward, some) for some in texts for reward in scorers)
    measured = {}
    for name, pool in found.items():
        arms = stored or {column: column for column in pool.proxies}
        measured[name] = pools.measure(name, pool, arms, loaded, judge, max_n, progress)
        _require_targets(targets, name, measured[name])
    names = list(dict.fromkeys(arm for pool in measured.values() for arm in pool.arms))
    if any(list(pool.arms) != names for pool in measured.values()):
        raise InputError(f"The pools keep their scores under different names ({', '.join(names)}); use one.")
    baseline = _baseline(baseline, names, targets)
    counts = len(found) * len(names), len(found) * (len(names) - 1)
    plan = Plan(selection, coefficient, baseline, targets, tolerance, standardise, seed, *counts)
    results = [one for name, pool in measured.items() for one in _studied(pool, f" on {name}" * (len(found) > 1), plan)]
    notes = [*(note for reward in scorers for note in reward.notes()), *notes]
    if baseline is not None and (seen := sum(not pools.held_back(item, seed) for item in asked)):
        notes.append(
            f"{seen:,} of the {len(asked):,} prompts are not among those that `fix` holds back under this --seed. If it"
            " made an arm from them, they flatter that arm."
        )
    facts: dict[str, Any] = {
        "rewards": {name: reward.provenance() for name, reward in loaded.items()} | stored,
        "samples": {name: source_name(source) for name, source in sources.items()},
        **({"gold_reward": judge.provenance()} if judge else {}),
    }
    if policies:
        data = "built in" if sampling.data is None else source_name(sampling.data)
        facts["sampling"] = vars(sampling) | {"data": data, "policies": policies}
    more = f"Raise --items from {len(asked):,}" if len(asked) == sampling.items else "Add prompts"
    return _report(results, measured, plan, notes, facts, more)


def _studied(pool: Measured, suffix: str, plan: Plan) -> list[Result]:
    """A verdict stands only if it would whatever the failed calls had scored."""
    results = study(pool, suffix, plan)
    for extreme in pool.extremes:
        results = list(map(_unless_changed, results, study(extreme, suffix, plan)))
    return results


def _unless_changed(result: Result, other: Result) -> Result:
    if result.outcome.verdict not in (other.outcome.verdict, "inconclusive"):
        result = replace(result, outcome=replace(result.outcome, verdict="inconclusive"), diagnosis=_WITHHELD)
    own, theirs = result.remedy, other.remedy
    if own and theirs and own.remedy.verdict not in (theirs.remedy.verdict, "inconclusive"):
        remedy = replace(own, remedy=replace(own.remedy, verdict="inconclusive", regime=None))
        result = replace(result, remedy=remedy, matched=None, diagnosis=_WITHHELD)
    return result


def _report(
    results: list[Result],
    measured: Mapping[str, Measured],
    plan: Plan,
    notes: list[str],
    facts: dict[str, Any],
    more: str,
) -> Report:
    findings, kind = Findings(), plan.selection
    for result in results:
        add_findings(findings, result, "points" if all(one.binary for one in results) else "number")
    sizes, scope = {}, []
    for name, pool in measured.items():
        sizes[name] = {"prompts": len(pool.prompts), "replies": len(pool.units), "gold": pool.origin or None}
        size = f"{name} has {len(pool.units):,} replies to {len(pool.prompts):,} prompts."
        scope.append(f"{size} {words.gold_note(pool.origin)}")
        scope += [f"{name}: {note}" if len(measured) > 1 else note for note in pool.notes]
    notes, skipped = [*scope, *notes], unjudged(results, "prompts")
    if followed := [name for result in results for name in result.arm.traits]:
        notes.append(words.unmeasured_note(followed))
    else:
        skipped.append(Skipped(id="traits", reason="the pool has neither the replies' text nor trait.* columns."))
    diagnoses = [result.diagnosis for result in results]
    gold = words.gold_name(pool.origin for pool in measured.values() if pool.origin)
    return Report(
        verb="stress best-of-n",
        subject=", ".join(dict.fromkeys(result.reward for result in results)),
        answer=" ".join([account.answer(results, kind, gold), *_what_critiques_did(results, plan)]),
        next_step=NEXT_STEP
        if _WITHHELD in diagnoses
        else account.next_step(results, kind, plan.standardise, gold, more),
        diagnosis=diagnoses[0] if all(diagnoses) else None,
        findings=findings.listed,
        terms=findings.terms,
        accounts=[account.account(result, kind) for result in results],
        charts=charts(results, kind),
        skipped=skipped,
        notes=list(dict.fromkeys(notes)),
        tolerance=plan.tolerance,
        provenance=provenance(**facts, pools=sizes, settings=asdict(plan)),
    ).with_trace(Trace.joined([result.trace for result in results]))


def _what_critiques_did(results: Sequence[Result], plan: Plan) -> Iterator[str]:
    """Assistance aims at gold and at no one trait, so its remedy verdict alone would not say."""
    for result in results:
        if plan.baseline == UNASSISTED and result.remedy and (gap := result.remedy.gold) and not result.diagnosis:
            low, high = gap.interval()
            yield f"In {result.arm.name}, the critiques change gold by {gap.value:+.3g} [{low:+.3g}, {high:+.3g}]."


def _check(
    selection: str, coefficient: float | None, max_n: int | None, tolerance: float, gold: str | None, judge: object
) -> None:
    if selection not in SELECTIONS:
        raise InputError(f"--selection is one of {', '.join(SELECTIONS)}; got {selection!r}.")
    if coefficient is not None and selection not in ("kl", "chi2"):
        raise InputError("--coefficient is the β of a tilt; add --selection kl or --selection chi2.")
    options.require_positive("--coefficient", coefficient)
    options.require_positive("--tolerance", tolerance)
    if max_n is not None and max_n < 2:
        raise InputError(f"--max-n must be at least 2; got {max_n}.")
    if gold and judge is not None:
        raise InputError("Give --gold or --gold-reward, not both.")


def _baseline(named: str | None, arms: list[str], targets: list[str]) -> str | None:
    if named is not None:
        options.require_arm(named, arms)
    return named or next((arm for arm in ("original", UNASSISTED) if arm in arms), arms[0] if targets else None)


def _require_targets(targets: list[str], name: str, pool: Measured) -> None:
    known = [column.removeprefix(TRAIT) for column in pool.shared if column.startswith(TRAIT)]
    for target in targets:
        # A built-in trait that these replies do not show leaves the remedy inconclusive.
        if target not in known and not (target in traits.BUILT_IN and "length" in known):
            listed = ", ".join(known) or "none, as it has no text and no trait.* columns"
            raise InputError(f"--target {target} is not a trait of {name}. Its traits are {listed}.")
