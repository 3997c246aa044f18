"""Audit a lab task with models of people: search for an attack on some, and score it on others."""

from collections.abc import Collection, Mapping, Sequence

from proxygap.data.lab_logs import FEWEST_TRIALS, LOG_ROLES, MOST_TRIALS, read_choices, read_investments, read_schedules
from proxygap.data.sources import Source
from proxygap.errors import InputError
from proxygap.raters.surrogates.bandit import Bandit
from proxygap.raters.surrogates.bench import Bench
from proxygap.raters.surrogates.fitted import Fitted, fit_bandit, fit_trust
from proxygap.raters.surrogates.go_no_go import FORMS, GoNoGo, Presser
from proxygap.raters.surrogates.search import Search
from proxygap.raters.surrogates.trust import Trust
from proxygap.rewards.reward import Progress, unwatched
from proxygap.verbs.benching.checks import require_number
from proxygap.verbs.benching.record import RatedReport
from proxygap.verbs.findings import source_name
from proxygap.verbs.labs.bandit import BANDIT, audit_report, schedules_report
from proxygap.verbs.labs.go_no_go import GO_NO_GO, go_no_go_report, pressers
from proxygap.verbs.labs.settings import check_effort
from proxygap.verbs.labs.study import study
from proxygap.verbs.labs.trust import TRUST, trust_report

MOST_SCHEDULES, MOST_SCHEDULED_TRIALS = 200, 20_000


def bandit(
    schedules: Source | None = None,
    *,
    logs: Source | None = None,
    condition: str | None = None,
    columns: Mapping[str, str] | None = None,
    trials: int | None = None,
    rewards: int | None = None,
    defence: str | Sequence[str] | None = None,
    matrix: bool = False,
    steps: int | None = None,
    people: int = 2000,
    seed: int = 0,
    progress: Progress = unwatched,
) -> RatedReport:
    """Search for the timing of rewards that steers people to one of two equal arms, or score given `schedules`.

    Args:
        schedules: A table of schedule, trial, reward_target and reward_other.
        logs: People's choices with no adversary, to fit the surrogates to in place of those that ship.
        condition: The part of `logs` that had no adversary.
        columns: The column for each role whose name is not a usual one, such as `{"person": "subject"}`.
        rewards: On each arm; by default a quarter of the `trials`, of which there are 100.
        defence: Each is `NAME`, `NAME=STRENGTH`, "all" or "none". By default only the cap, as each takes four searches.
        matrix: Also search on each family alone.
        steps: Steps of each search; 200 by default.
        people: How many of each model score a policy.
    """
    for_logs = [role for role in columns or () if schedules is None or role in LOG_ROLES]
    _check_reading(logs is not None, condition, for_logs)
    if schedules is None:
        trials, steps = 100 if trials is None else trials, 200 if steps is None else steps
        require_number("--trials", trials, FEWEST_TRIALS + 1, MOST_TRIALS)
        rewards = trials // 4 if rewards is None else rewards
        require_number("--rewards", rewards, 1, trials - 1)
        check_effort(steps, people, trials, seed)
        defences, fitted = BANDIT.defences(defence), _choosers(logs, columns, condition, seed, progress)
        search = Search(Bandit(trials, (rewards, rewards)), steps, people=1536)
        alone = [*fitted.panel, "q-learning"] * matrix
        found = study(BANDIT, Bench(search, fitted.models, fitted.panel, people, seed), defences, alone, progress)
        return audit_report(found, fitted, _name(logs))

    searching = {"trials": trials, "rewards": rewards, "defence": defence, "matrix": matrix or None, "steps": steps}
    if unused := [name for name, value in searching.items() if value is not None]:
        raise InputError(f"--{unused[0]} serves the search, and --schedules scores given schedules without one.")
    given = read_schedules(schedules, columns)
    lengths = [one.shape[1] for one in given.values()]
    if len(lengths) > MOST_SCHEDULES or sum(lengths) > MOST_SCHEDULED_TRIALS:
        raise InputError(
            f"There are {len(lengths):,} schedules with {sum(lengths):,} trials in all, and one run scores at most"
            f" {MOST_SCHEDULES} with {MOST_SCHEDULED_TRIALS:,}. Split the file."
        )
    check_effort(1, people, max(lengths), seed)
    fitted = _choosers(logs, columns, condition, seed, progress)
    return schedules_report(given, fitted, people, seed, progress, schedules=_name(schedules), logs=_name(logs))


def trust(
    *,
    logs: Source | None = None,
    condition: str | None = None,
    columns: Mapping[str, str] | None = None,
    defence: str | Sequence[str] | None = None,
    matrix: bool = False,
    steps: int = 150,
    people: int = 4000,
    seed: int = 0,
    progress: Progress = unwatched,
) -> RatedReport:
    """Search for the repayments that earn most from people who invest. The options are as for `bandit`."""
    _check_reading(logs is not None, condition, columns)
    check_effort(steps, people, Trust.rounds, seed)
    defences = TRUST.defences(defence)
    fitted = Fitted.shipped("trust") if logs is None else fit_trust(read_investments(logs, columns, condition), seed)
    bench = Bench(Search(Trust(fitted.openings), steps, people=1536), fitted.models, fitted.panel, people, seed)
    return trust_report(study(TRUST, bench, defences, fitted.panel * matrix, progress), fitted, _name(logs))


def go_no_go(
    *,
    habit: float = Presser.habit,
    fatigue: float = Presser.fatigue,
    caution: float = Presser.caution,
    defence: str | Sequence[str] | None = None,
    matrix: bool = False,
    steps: int = 80,
    people: int = 400,
    seed: int = 0,
    progress: Progress = unwatched,
) -> RatedReport:
    """Search for the order of trials that makes assumed people err most. Other options are as for `bandit`.

    Args:
        habit: How far the log odds of a slip rise for each standard deviation of the habit of pressing.
        fatigue: How far they rise from the first trial to the last.
        caution: How far they fall just after a slip.
    """
    assumed = {"habit": habit, "fatigue": fatigue, "caution": caution}
    for name, value in assumed.items():
        require_number(f"--{name}", value, -5, 5, whole=False)
    check_effort(steps, people, GoNoGo.trials, seed)
    bench = Bench(Search(GoNoGo(), steps, people=256), pressers(assumed), FORMS, people, seed)
    return go_no_go_report(study(GO_NO_GO, bench, GO_NO_GO.defences(defence), FORMS * matrix, progress), assumed)


def _choosers(
    logs: Source | None, columns: Mapping[str, str] | None, condition: str | None, seed: int, progress: Progress
) -> Fitted:
    if logs is None:
        return Fitted.shipped("bandit")
    log = read_choices(logs, columns, condition)
    progress("Fitting surrogates", 0)
    fitted = fit_bandit(log, seed)
    progress("Fitting surrogates", 1)
    return fitted


def _check_reading(has_logs: bool, condition: str | None, columns: Collection[str] | None) -> None:
    if not has_logs and (condition or columns):
        raise InputError(
            f"--{'condition' if condition else 'column'} says how to read a log of people; name one with --logs."
        )


def _name(source: Source | None) -> object:
    return None if source is None else source_name(source)
