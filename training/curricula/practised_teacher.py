"""The default teacher: one DDPG agent for all categories, practised on simulated students."""

from collections.abc import Mapping
from dataclasses import fields
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from keras_relational.teacher.policy import next_mixture, shipped_actor, to_mixture
from keras_relational.teacher.state import TeacherState
from training.curricula.curriculum import Feedback
from training.curricula.revising import InTurns

if TYPE_CHECKING:
    from training.curricula.ddpg import Ddpg

#: The part of the agent that teaching needs.
ACTOR = "actor/"


def new_agent(seed: int = 0) -> "Ddpg":
    from training.curricula.ddpg import Ddpg, Design  # loads tf-agents

    # In practice a reward already holds all that an action does up to the end of the run.
    rates = {"discount": 0.0, "actor_rate": 1e-3, "critic_rate": 3e-3}
    design = Design((64, 64), critic_state=(64,), critic_joint=(64, 64), restraint=0.004, **rates)
    return Ddpg(TeacherState.zeros(1).features().shape[-1], 1, seed, design)


class PractisedTeacher(InTurns):
    """Sets each category's logit from that category's `TeacherState`, with the same weights.

    It neither explores nor learns in a real run, whose few rewards would be mostly noise. So where
    tf-agents is not installed, NumPy runs its actor.

    Attributes:
        policy: What carries over to another student: the actor's weights, and the dead zone.
    """

    def __init__(self, categories: int) -> None:
        super().__init__(categories, **TeacherState.zeros(categories).arrays())
        self.agent = new_agent() if find_spec("tf_agents") else None
        self.set_policy(shipped_actor())

    def set_policy(self, policy: Mapping[str, np.ndarray]) -> None:
        """The teachers of earlier releases have no dead zone, and go on without one."""
        stored = {"dead_zone": np.array(0.0), **policy}
        self.policy = {name: stored[name] for name in shipped_actor()}
        if self.agent:
            self.agent.set_weights(self.policy, ACTOR)

    def shares(self, state: TeacherState) -> np.ndarray:
        """Returns the next mixture, for each student that `state` holds."""
        if self.agent is None:
            return next_mixture(state, self.policy)
        actions = self.agent.act(state.features()).reshape(state.drawn.shape)
        return to_mixture(actions, float(self.policy["dead_zone"]))

    def next_mixture(self, turn: Feedback) -> np.ndarray:
        state = TeacherState(*(self.state_arrays[field.name] for field in fields(TeacherState)))
        state.update(**vars(turn))
        self.state_arrays.update(state.arrays())
        return self.shares(state)

    def get_state(self) -> dict[str, np.ndarray]:
        return super().get_state() | self.policy

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        super().set_state(state)
        self.set_policy(state)
