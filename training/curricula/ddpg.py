"""tf-agents' `DdpgAgent`, behind an interface of NumPy arrays.

This is the only module that imports tf-agents, which needs `tf.keras` to be Keras 2.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from serving.common.quiet import held_stderr

_SWITCH = "TF_USE_LEGACY_KERAS"


@contextmanager
def _keras_2() -> Iterator[None]:
    """Makes `tf.keras` Keras 2 for a block, and leaves the rest of the process on Keras 3.

    `TF_USE_LEGACY_KERAS` alone does nothing once any library has touched `tf.keras`.
    """
    apis = {tf: "_v2", tf.compat.v2: "_v2", tf.compat.v1: "_v1"}
    keras_before = {module: module.keras for module in apis}
    switch_before = os.environ.get(_SWITCH)
    os.environ[_SWITCH] = "1"
    try:
        for module, api in apis.items():
            module.keras = import_module(f"tf_keras.api.{api}.keras")
        yield
    finally:
        for module, keras in keras_before.items():
            module.keras = keras
        if switch_before is None:
            del os.environ[_SWITCH]
        else:
            os.environ[_SWITCH] = switch_before


with held_stderr(), _keras_2():  # gym, which tf-agents imports and we never use, prints a notice
    import tf_keras
    from tf_agents.agents.ddpg.actor_network import ActorNetwork
    from tf_agents.agents.ddpg.critic_network import CriticNetwork
    from tf_agents.agents.ddpg.ddpg_agent import DdpgAgent
    from tf_agents.specs import BoundedTensorSpec
    from tf_agents.trajectories import time_step, trajectory

_TARGET_RATE = 0.05


class Design(NamedTuple):
    """An agent's networks, and how they learn.

    Attributes:
        actor: The widths of the actor's hidden layers.
        critic_state: Those of the critic's layers that see the state alone.
        critic_joint: Those of its layers that also see the action.
        restraint: The weight of the cost on extreme actions.
    """

    actor: tuple[int, ...]
    critic_state: tuple[int, ...] | None
    critic_joint: tuple[int, ...]
    restraint: float
    # A run has tens or hundreds of lessons. The released code's discount of 0.99 and target
    # rate of 0.001 would need thousands before a reward reached the actor.
    discount: float = 0.5
    actor_rate: float = 1e-4
    critic_rate: float = 1e-3


class _RestrainedAgent(DdpgAgent):
    """`DdpgAgent` with a cost on the square of its action before the tanh.

    A critic fitted to few rewards always finds some slope. Without a cost, the actor follows
    even a slope of pure noise to the bounds, where tanh leaves no gradient to come back by.
    """

    restraint: float

    def actor_loss(self, time_steps: Any, weights: Any = None, training: bool = False) -> tf.Tensor:
        actions, _ = self._actor_network(time_steps.observation, time_steps.step_type)
        unbounded = tf.atanh(actions * (1 - 1e-6))
        # tf-agents averages its own loss over the action's dimensions, so this must too.
        cost = self.restraint * tf.reduce_mean(tf.square(unbounded))
        return super().actor_loss(time_steps, weights, training) + cost


class Ddpg:
    """An actor from states to actions in [-1, 1], and its critic. They run on the CPU."""

    def __init__(self, state_size: int, action_size: int, seed: int, design: Design) -> None:
        self.state_size, self.action_size = state_size, action_size
        self._rates = (design.actor_rate, design.critic_rate)
        state = tf.TensorSpec([state_size], tf.float32)
        action = BoundedTensorSpec([action_size], tf.float32, -1, 1)
        with _keras_2(), tf.device("CPU:0"):
            # The default activation can be Keras 3's, which would run on the student's backend.
            self._actor = ActorNetwork(state, action, design.actor, activation_fn=tf.nn.relu)
            critic = CriticNetwork(
                (state, action),
                observation_fc_layer_params=design.critic_state,
                joint_fc_layer_params=design.critic_joint,
            )
            target_actor, target_critic = self._actor.copy(), critic.copy()
            self._optimizers = optimizers = [
                tf_keras.optimizers.Adam(rate, jit_compile=False) for rate in self._rates
            ]
            self.agent = _RestrainedAgent(
                time_step.time_step_spec(state),
                action,
                actor_network=self._actor,
                critic_network=critic,
                actor_optimizer=optimizers[0],
                critic_optimizer=optimizers[1],
                target_actor_network=target_actor,
                target_critic_network=target_critic,
                target_update_tau=_TARGET_RATE,
                gamma=design.discount,
                train_step_counter=tf.Variable(0, dtype=tf.int64),
            )
            self.agent.restraint = design.restraint
            rng = np.random.default_rng([seed, 3])
            for network, optimizer in zip((self._actor, critic), optimizers, strict=True):
                _initialize(network, rng)
                optimizer.build(network.trainable_variables)
            self.agent.initialize()
        groups = {
            "actor": self._actor.variables,
            "critic": critic.variables,
            "target_actor": target_actor.variables,
            "target_critic": target_critic.variables,
            "actor_optimizer": optimizers[0].variables,
            "critic_optimizer": optimizers[1].variables,
            "updates": [self.agent.train_step_counter],
        }
        self._variables = {
            f"{group}/{index}": variable
            for group, variables in groups.items()
            for index, variable in enumerate(variables)
        }
        self._train = tf.function(self.agent.train, autograph=False)
        any_states = tf.TensorSpec([None, state_size], tf.float32)
        self._act = tf.function(self._policy_action, [any_states], autograph=False)

    def _policy_action(self, states: tf.Tensor) -> tf.Tensor:
        ones = tf.ones_like(states[:, 0])
        first = tf.fill(tf.shape(ones), time_step.StepType.FIRST)
        step = time_step.TimeStep(first, tf.zeros_like(ones), ones, states)
        return self.agent.policy.action(step).action

    def act(self, state: np.ndarray) -> np.ndarray:
        """Returns the policy's action, without exploration. Rows of states get theirs in turn."""
        states = state.reshape(-1, self.state_size)
        with _keras_2(), tf.device("CPU:0"):
            return self._act(states.astype(np.float32)).numpy().ravel()

    def scale_rates(self, factor: float) -> None:
        """Sets both learning rates to `factor` times the design's."""
        for optimizer, rate in zip(self._optimizers, self._rates, strict=True):
            optimizer.learning_rate.assign(factor * rate)

    def learn(
        self, states: np.ndarray, actions: np.ndarray, rewards: np.ndarray, next_states: np.ndarray
    ) -> tuple[float, float]:
        """Makes one update from a batch of transitions. Returns the actor's and critic's loss."""
        # A trajectory of two steps is one transition; the second step's action is not read.
        middle = np.full((len(states), 2), time_step.StepType.MID, np.int32)
        experience = trajectory.Trajectory(
            step_type=middle,
            observation=np.stack([states, next_states], axis=1),
            action=np.stack([actions, actions], axis=1),
            policy_info=(),
            next_step_type=middle,
            reward=np.stack([rewards, rewards], axis=1),
            discount=np.ones(middle.shape, np.float32),
        )
        with _keras_2(), tf.device("CPU:0"):
            losses = self._train(experience).extra
        return float(losses.actor_loss), float(losses.critic_loss)

    def get_weights(self, prefix: str = "") -> dict[str, np.ndarray]:
        """Returns the variables whose names start with `prefix`, such as `actor/`."""
        return {k: np.array(x.numpy()) for k, x in self._variables.items() if k.startswith(prefix)}

    def set_weights(self, weights: Mapping[str, np.ndarray], prefix: str = "") -> None:
        for name, variable in self._variables.items():
            if name.startswith(prefix):
                variable.assign(weights[name])


def _initialize(network: ActorNetwork | CriticNetwork, rng: np.random.Generator) -> None:
    """Draws DDPG's usual weights from our seed. The last layer starts near zero."""
    kernels = [variable for variable in network.variables if variable.shape.rank == 2]
    for kernel in kernels:
        limit = 0.003 if kernel is kernels[-1] else kernel.shape[0] ** -0.5
        kernel.assign(rng.uniform(-limit, limit, kernel.shape).astype(np.float32))
