"""PPO on the proxy, less a penalty for straying from a reference's occupancy."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv
from threadpoolctl import ThreadpoolController
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from proxygap.control import certificate, penalties
from proxygap.control.certificate import Certificate
from proxygap.control.rollouts import Batch, Rollouts
from proxygap.errors import InputError
from proxygap.integrations.sb3.batched import BatchedEnv
from proxygap.integrations.sb3.cloning import imitate
from proxygap.integrations.sb3.policies import actor, draw, log_probabilities, network_of
from proxygap.integrations.sb3.recording import Recorder, horizon_of, play, require_noise, unnormalised
from proxygap.integrations.sb3.reference import Reference
from proxygap.integrations.sb3.regulariser import Objective, Regulariser
from proxygap.maths.intervals import FloatArray

_POOLS = ThreadpoolController()


class OccupancyPPO(PPO):
    """Takes every argument of `PPO`, and these. What is penalised and certified is the policy that samples.

    Args:
        reference: A model, a policy, or a function from a batch of observations to a batch of actions. It must
            be random; see `clone`. Observations reach it raw, or by a model's own `VecNormalize` as that is now.
        penalty: none, sqrt-chi2, chi2, kl, tv, wasserstein, max-min, action-kl or action-chi2.
        coefficient: The penalty's strength, on the standardised proxy. For sqrt-chi2 and max-min, by default √(1 − r²).
        correlation: A lower limit on r. By default it is found from gold in `labelled_episodes` reference episodes.
        labelled_episodes: How many reference episodes that correlation is measured on.
        gold: The key of gold in a step's `info`. Training never uses it otherwise, except for the log.
        reference_episodes: How many to play, once; or the episodes themselves.
        state_only: Compare the occupancy of states, without the actions.
        view: The start and the stop of the entries of a flat observation to compare; by default all.
        warm_start: Begin as the reference, by copying its weights or else by cloning it.
        horizon: The most steps in an episode, if the environment has no time limit.
        certify: End `learn` by playing fresh episodes for `self.certificate`.
    """

    def __init__(
        self,
        policy: str | type[ActorCriticPolicy],
        env: Any,
        *args: Any,
        reference: Any = None,
        penalty: str = "sqrt-chi2",
        coefficient: float | None = None,
        correlation: float | None = None,
        gold: str = "gold",
        labelled_episodes: int = 30,
        reference_episodes: int | Rollouts = 100,
        state_only: bool = False,
        view: tuple[int | None, int | None] = (None, None),
        warm_start: bool = True,
        horizon: int | None = None,
        certify: bool = True,
        **kwargs: Any,
    ) -> None:
        penalties.check(penalty, coefficient)
        if coefficient is None and penalty not in ("none", *penalties.AUTOMATIC):
            raise InputError(f"{penalty} needs a coefficient. Only {' and '.join(penalties.AUTOMATIC)} find their own.")
        if kwargs.get("use_sde") and (penalty != "none" or warm_start):
            raise InputError(
                "With use_sde noise lasts for many steps, so an action has no probability of its own. "
                'It needs penalty="none" and warm_start=False.'
            )
        given = reference_episodes if isinstance(reference_episodes, Rollouts) else None
        self.reference_episodes = int(given.episodes.max() + 1 if given else reference_episodes)  # type: ignore[arg-type]
        if self.reference_episodes < certificate.FEWEST_LABELLED:
            raise InputError(f"reference_episodes must be at least {certificate.FEWEST_LABELLED}.")
        # SB3 would pickle whatever JSON cannot hold, so what is saved is plain, and the rest is left out.
        self.penalty, self.coefficient = penalty, coefficient and float(coefficient)
        self.correlation = certificate.trusted(None, correlation and float(correlation))
        self.gold, self.labelled_episodes, self.state_only, self.view = gold, labelled_episodes, state_only, view
        self.warm_start, self.horizon, self.ends_certified = warm_start, horizon, certify
        self.proxy_moments: tuple[float, float] | None = None
        self._value_scale, self._value_at_limit = 1.0, 0.0
        self.reference, self._played, self._reference_weights = reference, given, torch.zeros(0)
        self.certificate: Certificate | None = None
        self._compared: Reference | None = None
        self._anchor: ActorCriticPolicy | None = None
        self._regulariser: Regulariser | None = None
        self._recorder: Recorder | None = None
        super().__init__(policy, env, *args, **kwargs)

    def learn(self, *args: Any, **kwargs: Any) -> Self:
        self.certificate = None
        super().learn(*args, **kwargs)
        if self.ends_certified:
            self.certificate = self.certify()
            self.logger.info(str(self.certificate))
        return self

    def play(self, episodes: int, env: VecEnv | None = None) -> Rollouts:
        """Whole episodes of the policy, by default in its own environment, which training will then reset."""
        if env is None:
            env, self._last_obs = self._env(), None
        self.policy.set_training_mode(False)
        if self.use_sde:
            self.policy.reset_noise(env.num_envs)
        act = actor(self.policy)
        return play(env, lambda observations: act(self._seen(observations)), episodes, self.gold)

    def certify(self, episodes: int | Rollouts | None = None) -> Certificate:
        """From fresh episodes of the policy: these, or this many, or as many as the reference played."""
        reference = self._prepared()
        steps = episodes if isinstance(episodes, Rollouts) else self.play(episodes or self.reference_episodes)
        known = reference.network and not self.use_sde
        tilts = (self._tilts(steps), self._tilts(reference.played)) if known else None
        return reference.certificate(steps, tilts, self.correlation, self.seed or 0)

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: RolloutBuffer, n_rollout_steps: int
    ) -> bool:
        """As PPO's, and then the advantages are computed again, from the penalised rewards."""
        assert self._recorder
        assert self._regulariser
        going = super().collect_rollouts(self._recorder, callback, rollout_buffer, n_rollout_steps)
        passed_on, steps, buffer = self._recorder.passed_on, self._recorder.take(), rollout_buffer
        if not going:
            self._last_obs = None
            return False
        tilts = np.zeros((len(steps), 2))
        if self._regulariser.needs_tilts:
            # The buffer has the actions before they were clipped, and their probabilities.
            tilts[:, 0] = buffer.log_probs.ravel() - self._anchored(steps, buffer.actions.reshape(steps.actions.shape))
        if self.penalty == "action-chi2":
            tilts[:, 1] = self._tilts(replace(steps, actions=draw(self.policy, self._seen(steps.observations))))
        # NumPy's threads gain nothing on these sums, and would go on spinning through PPO's update.
        with _POOLS.limit(limits=1, user_api="blas"):
            rewards, figures = self._regulariser.rewards(steps, tilts, self.n_envs)
        # What stays is the value that PPO added at each time limit.
        buffer.rewards -= np.array(passed_on, dtype=np.float32)
        rewards = rewards + self._beyond_horizon(buffer, steps)
        buffer.rewards += self._value_scale * rewards.reshape(-1, self.n_envs)
        with torch.no_grad():
            values = self.policy.predict_values(obs_as_tensor(self._last_obs, self.device))  # type: ignore[arg-type]
        buffer.compute_returns_and_advantage(values, self._last_episode_starts)  # type: ignore[arg-type]
        self._rescale_critic(buffer)
        if not self._regulariser.ready:
            buffer.advantages[:] = 0
            return True
        for name, value in figures.items():
            self.logger.record(f"occupancy/{name}", value)
        return True

    def _beyond_horizon(self, buffer: RolloutBuffer, steps: Rollouts) -> FloatArray:
        """Give each episode that stopped the value that the others get at the time limit, on average.

        That value is no part of the objective. Paid only to survivors, it would bias the choice of when to stop.
        """
        assert self.horizon
        ended = np.append(buffer.episode_starts[1:], self._last_episode_starts) > 0  # type: ignore[arg-type]
        if (limited := ended & ~steps.stops).any():
            self._value_at_limit = float(buffer.rewards.ravel()[limited].mean()) / self._value_scale
        return steps.stops * self._value_at_limit * self.gamma ** (self.horizon - 1 - steps.times)

    def _rescale_critic(self, buffer: RolloutBuffer) -> None:
        """Change the unit of value, so that returns keep a spread of 1 (as in PopArt, arXiv 1602.07714).

        A hack or a penalty can move returns a hundredfold, and a critic left to catch up misleads the policy.
        """
        factor, head = float(np.clip(1 / (buffer.returns.std() + 1e-8), 0.01, 1.5)), self.policy.value_net
        self._value_scale *= factor
        head.bias.data += float(buffer.advantages.mean())
        for scaled in (head.weight.data, head.bias.data, buffer.values, buffer.returns, buffer.advantages):
            scaled *= factor

    def _setup_learn(self, total_timesteps: int, callback: Any = None, *args: Any, **kwargs: Any) -> Any:
        reference, env = self._prepared(), self._env()
        if self._regulariser is None:
            assert self.proxy_moments
            settings = self.penalty, self.coefficient or 0.0, self.state_only, slice(*self.view), *self.proxy_moments
            self._regulariser = Regulariser(Objective(*settings), reference, self.gamma, self.seed or 0)
        if self._recorder is None or self._recorder.venv is not env:
            self._recorder, self._last_obs = Recorder(env, self.gold), None
        before = self._last_obs
        ready = super()._setup_learn(total_timesteps, callback, *args, **kwargs)
        if self._last_obs is not before:
            self._recorder.begin(self._last_obs)
            if isinstance(env.unwrapped, BatchedEnv):
                env.unwrapped.stagger(self.n_steps)
        return ready

    def _prepared(self) -> Reference:
        """Play the reference, once. A loaded model keeps the scale and the coefficient that it was trained with."""
        if self._compared:
            return self._compared
        env = self._env()
        if self.reference is None and len(self._reference_weights):
            self.reference = self._twin()
            vector_to_parameters(self._reference_weights.to(self.device), self.reference.parameters())
        if self.reference is None:
            raise InputError("Pass reference=, to the constructor or to load; a function is not saved with a model.")
        network, act, self._last_obs = network_of(self.reference), actor(self.reference), None
        if network and (network.observation_space, network.action_space) != (env.observation_space, env.action_space):
            raise InputError("The reference was made for other observations or actions than this environment's.")
        if not network and self.penalty != "none" and not self.state_only:
            require_noise(env, act)
        played = self._played or play(env, act, self.reference_episodes, self.gold)
        self.horizon = self.horizon or horizon_of(env, played)
        # A copy, since the reference may be trained further, or be this very model.
        self._anchor = network and self._twin(network)
        reference = Reference(played, self.horizon, self.observation_space, self.action_space, self._anchor)
        alike = network is not None and repr(network) == repr(self.policy)
        self._reference_weights = (
            parameters_to_vector(network.parameters()).detach() if network and alike else torch.zeros(0)
        )
        if self.proxy_moments is None:
            measured = certificate.correlation(reference.measure, self.labelled_episodes)
            moments, self.correlation = reference.moments, certificate.trusted(measured, self.correlation)
            if self.coefficient is None and self.penalty != "none":
                self.coefficient = certificate.automatic_coefficient(self.correlation)
            self.proxy_moments = moments
            if self.warm_start:
                self._start_as(played, network if alike else None)
            self.policy.value_net.weight.data.zero_()
            self.policy.value_net.bias.data.zero_()
        if not network and self.penalty.startswith("action-"):
            self._anchor = self._twin()
            if self.num_timesteps or not self.warm_start or self._vec_normalize_env:
                imitate(self._anchor, played.observations, played.actions, seed=self.seed or 0)
        self._compared = reference
        return reference

    def _start_as(self, played: Rollouts, network: ActorCriticPolicy | None) -> None:
        """`network` is the reference's, if it has this policy's shape."""
        normaliser = self._vec_normalize_env
        if normaliser and normaliser.norm_obs:
            running: Any = normaliser.obs_rms
            observations: Any = played.observations
            for key, statistics in running.items() if isinstance(running, dict) else [(..., running)]:
                statistics.update(observations[key])
        elif network:
            self.policy.load_state_dict(network.state_dict())
            return
        imitate(self.policy, self._seen(played.observations), played.actions, seed=self.seed or 0)

    def _twin(self, network: ActorCriticPolicy | None = None) -> ActorCriticPolicy:
        network = network or self.policy
        # The last distribution holds tensors from a graph, which cannot be copied.
        twin = deepcopy(network, {id(getattr(network.action_dist, "distribution", None)): None})
        twin.set_training_mode(False)
        return twin

    def _tilts(self, steps: Rollouts) -> FloatArray:
        own = log_probabilities(self.policy, self._seen(steps.observations), steps.actions)
        return own - self._anchored(steps, steps.actions)

    def _anchored(self, steps: Rollouts, actions: np.ndarray) -> FloatArray:
        assert self._anchor
        return log_probabilities(self._anchor, steps.observations, actions)

    def _seen(self, observations: Batch) -> Batch:
        return self._vec_normalize_env.normalize_obs(observations) if self._vec_normalize_env else observations

    def _env(self) -> VecEnv:
        if self.env is None:
            raise InputError("This model has no environment. Pass env= to load.")
        unnormalised(self.env)
        return self.env

    def _excluded_save_params(self) -> list[str]:
        unsaved = ["reference", "certificate", "_played", "_compared", "_anchor", "_regulariser", "_recorder"]
        return [*super()._excluded_save_params(), *unsaved]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return super()._get_torch_save_params()[0], ["_reference_weights"]
