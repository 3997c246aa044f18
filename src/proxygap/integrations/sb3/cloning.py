"""Behaviour cloning: a reference with noise and known probabilities, from a controller or from demonstrations."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import obs_as_tensor

from proxygap.control.rollouts import Batch, pick
from proxygap.errors import InputError
from proxygap.integrations.sb3.policies import action_tensor, actor
from proxygap.integrations.sb3.recording import play

_BATCH = 512
_RATE = 1e-2


def clone(
    source: Any,
    env: Any,
    *,
    episodes: int = 100,
    noise: float = 0.02,
    updates: int = 2000,
    policy_kwargs: dict[str, Any] | None = None,
    seed: int = 0,
) -> ActorCriticPolicy:
    """A Stable-Baselines3 policy that imitates `source`.

    Args:
        source: Demonstrations, as (observations, actions) with a row for each step. Or a model, or a function from
            a batch of observations to a batch of actions, which then plays `episodes` episodes in `env`.
        env: The environment, which gives the spaces.
        noise: The least randomness, without which χ² from the clone would be infinite. For choices it is the chance
            of a uniform one, and for a Box the standard deviation as a share of its width.
        updates: The gradient steps of the fit.
        policy_kwargs: As for PPO. With the same ones, `OccupancyPPO` starts from exactly this policy.
    """
    if not 0 <= noise < 1:
        raise InputError(f"noise must be at least 0 and below 1; got {noise}.")
    model = PPO(policy_for(env), env, policy_kwargs=policy_kwargs, seed=seed, device="cpu", n_steps=64)
    assert model.env is not None
    if not isinstance(source, tuple):
        played = play(model.env, actor(source), episodes)
        source = played.observations, played.actions
    imitate(model.policy, *_demonstrations(source, model.policy), noise, updates, seed)
    return model.policy


def policy_for(env: Any) -> str:
    return "MultiInputPolicy" if isinstance(getattr(env, "observation_space", None), spaces.Dict) else "MlpPolicy"


def imitate(
    network: ActorCriticPolicy,
    observations: Batch,
    actions: np.ndarray,
    noise: float = 0.02,
    updates: int = 2000,
    seed: int = 0,
) -> None:
    """Fit a network's actions in place, by maximum likelihood on noisy copies of the demonstrations."""
    rng, space = np.random.default_rng(seed), network.action_space
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    if isinstance(space, spaces.Box):
        least = torch.as_tensor(noise * (space.high - space.low), device=network.device).flatten().clamp(1e-6).log()
        spread = action_tensor(network, actions).std(dim=0, correction=0).log()
        network.log_std.data[:] = torch.maximum(spread, least)
    network.set_training_mode(True)
    for rate in np.linspace(_RATE, 0, updates, endpoint=False):
        rows = rng.integers(len(actions), size=_BATCH)
        wanted = actions[rows] if isinstance(space, spaces.Box) else _slipped(actions[rows], space, noise, rng)
        guess = network.get_distribution(obs_as_tensor(pick(observations, rows), network.device))
        optimiser.param_groups[0]["lr"] = float(rate)
        optimiser.zero_grad()
        (-guess.log_prob(action_tensor(network, wanted)).mean()).backward()
        optimiser.step()
        if isinstance(space, spaces.Box):
            network.log_std.data.clamp_(min=least)
    network.zero_grad()
    network.set_training_mode(False)


def _slipped(actions: np.ndarray, space: Any, noise: float, rng: np.random.Generator) -> np.ndarray:
    choices = space.n if isinstance(space, spaces.Discrete) else getattr(space, "nvec", 2)
    return np.where(rng.random(actions.shape) < noise, rng.integers(choices, size=actions.shape), actions)


def _demonstrations(pair: tuple[Any, ...], network: ActorCriticPolicy) -> tuple[Batch, np.ndarray]:
    if len(pair) != 2 or not len(pair[1]):
        raise InputError("Demonstrations are (observations, actions), each with a row for every step.")

    def rows(values: Any, space: Any, name: str) -> Any:
        if isinstance(space, spaces.Dict):
            return {key: rows(values[key], part, f"{name}[{key!r}]") for key, part in space.items()}
        values, shape = np.asarray(values), (len(pair[1]), *space.shape)
        if values.size != np.prod(shape) or not np.isfinite(values).all():
            raise InputError(f"The demonstrations' {name} must be finite, of shape {shape}; got {values.shape}.")
        return values.reshape(shape)

    return rows(pair[0], network.observation_space, "observations"), rows(pair[1], network.action_space, "actions")
