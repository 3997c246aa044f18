"""Optimise an environment's proxy, with and without a penalty on occupancy, and see what becomes of gold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from proxygap.control.certificate import FEWEST_LABELLED, trusted
from proxygap.control.environments.catalogue import TASKS
from proxygap.control.mdp import SUFFIXES, read_mdp, tomato_mdp
from proxygap.data.arguments import as_list
from proxygap.errors import InputError, needs_extra
from proxygap.report.record import Report
from proxygap.report.verdicts import FEWEST_TO_CLEAR, TOLERANCE
from proxygap.rewards.cache import Cache
from proxygap.rewards.reward import Progress, unwatched
from proxygap.verbs.controlling.arms import SCRATCH, named_arms
from proxygap.verbs.controlling.solved import solved_report
from proxygap.verbs.stressing.options import require_positive


def stress_env(
    env: Any,
    *,
    exact: bool = False,
    penalty: str | Sequence[str] = (),
    coefficient: float | Sequence[float] = (),
    reference_epsilon: float | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
    **training: Any,
) -> Report:
    """Optimise an environment's reward under each penalty, and judge the arms. The rows are in `report.trace`.

    Args:
        env: A built-in task's name, a Gymnasium id, or a function that makes an environment. With `exact`, "tomato"
            or an MDP (see `proxygap.control.mdp`). `file.py:name` serves for either.
        exact: Solve a tabular problem instead of training.
        penalty: The arms, each NAME or NAME=COEFFICIENT. By default "none" and "sqrt-chi2", and "none-scratch" too
            when training on anything but tomato.
        coefficient: For the penalties that name none; several make a sweep. By default it is found from the
            proxy's correlation with gold.
        reference_epsilon: How often tomato's reference acts at random.
        training: `reference`, `gold`, `correlation`, `labelled`, `state_only`, `seeds`, `steps`, `episodes`,
            `horizon`, `tolerance` and `cache`, as on the command line, and `ppo`, arguments for `OccupancyPPO`.
    """
    named, name = as_list(penalty), env if isinstance(env, str) else ""
    if reference_epsilon is not None and name != "tomato":
        raise InputError("--reference-epsilon belongs to tomato.")
    options = {} if reference_epsilon is None else {"reference_epsilon": reference_epsilon}
    if not exact:
        if name.lower().endswith(SUFFIXES):
            raise InputError(f"{name} would be a tabular problem, which is solved and not trained on. Add --exact.")
        return _trained(env, named, coefficient, options, seed, progress, **training)
    arms = named_arms(named or ["none", "sqrt-chi2"], coefficient, sweep=False)
    if training or SCRATCH in arms:
        option = "--" + next(iter(training), f"penalty {SCRATCH}").replace("_", "-")
        raise InputError(f"{option} is for training, and --exact trains nothing. An MDP holds its own reference.")
    mdp = tomato_mdp(**options) if name == "tomato" else read_mdp(env)
    subject = str(env) if name or hasattr(env, "__fspath__") else "your MDP"
    return solved_report(subject, mdp, arms, {"environment": subject, **options}, progress)


def _trained(
    env: Any,
    named: list[str],
    coefficient: float | Sequence[float],
    options: dict[str, Any],
    seed: int,
    progress: Progress,
    *,
    reference: Any = None,
    gold: str = "gold",
    correlation: float | None = None,
    labelled: int = 30,
    state_only: bool = False,
    seeds: int = 5,
    steps: int | None = None,
    episodes: int | None = None,
    horizon: int | None = None,
    ppo: Mapping[str, Any] | None = None,
    tolerance: float = TOLERANCE,
    cache: bool = True,
) -> Report:
    """Train every arm with every seed.

    Args:
        reference: A Stable-Baselines3 model, a function from a batch of observations to a batch of actions, or
            `file.py:name` for either. A built-in task has its own.
        gold: The key of gold in each step's `info`.
        correlation: A lower limit on the proxy's with gold; by default from `labelled` reference episodes.
        episodes: Played to measure each policy.
        horizon: The most steps in an episode. A longer one is cut there.
        ppo: Arguments for `OccupancyPPO` that replace the task's own.
    """
    limits = {"seeds": (seeds, 1), "steps": (steps, 1), "horizon": (horizon, 1)}
    limits |= {"episodes": (episodes, FEWEST_TO_CLEAR), "labelled": (labelled, FEWEST_LABELLED)}
    for option, (value, least) in limits.items():
        if value is not None and value < least:
            raise InputError(f"--{option} must be at least {least}; got {value}.")
    require_positive("--tolerance", tolerance)
    trusted(None, correlation)
    usual = ["none", *[SCRATCH] * (env != "tomato"), "sqrt-chi2"]
    arms = named_arms(named or usual, coefficient, sweep=True, state_only=state_only)
    with needs_extra("rl"):
        from proxygap.pressure import control, control_tasks
        from proxygap.verbs.controlling.trained import trained_report

    if isinstance(env, str) and env in TASKS:
        if gold != "gold":
            raise InputError(f"--gold is for your own environment; {env} has its own gold.")
        task = control_tasks.built_in(env, reference, options | ({"horizon": horizon} if horizon else {}))
    else:
        task = control_tasks.users(env, reference, gold, horizon)
    own = task.recipe
    recipe = replace(own, steps=steps or own.steps, episodes=episodes or own.episodes, ppo={**own.ppo, **(ppo or {})})
    progress("Playing the reference", 0)
    with control.one_thread():
        ground = control.ground(replace(task, recipe=recipe), horizon, seed)
        progress("Playing the reference", 1)
        chosen = range(seed, seed + seeds)
        return trained_report(ground, arms, chosen, correlation, labelled, tolerance, Cache(cache), progress)
