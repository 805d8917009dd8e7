"""The default teacher: one DDPG agent for all categories, practised on simulated students."""

from collections.abc import Mapping

import numpy as np

from keras_relational.teacher.policy import to_mixture
from keras_relational.teacher.state import TeacherState
from training.curricula.ddpg import Ddpg, Design
from training.curricula.revising import ByState

#: In practice a reward already holds all that an action does up to the end of the run.
_DESIGN = Design(
    actor=(64, 64),
    critic_state=(64,),
    critic_joint=(64, 64),
    restraint=0.004,
    discount=0.0,
    actor_rate=1e-3,
    critic_rate=3e-3,
)
#: The part of the agent that teaching needs.
ACTOR = "actor/"
#: Slight preferences pay with simulated students, but cost real ones accuracy where no mixture is
#: better. So outside practice, a logit that is this near to the median counts as the median.
DEAD_ZONE = 0.4


class PractisedTeacher(ByState):
    """Sets each category's logit from that category's state, with the same weights.

    It neither explores nor learns in a real run, whose few rewards would be mostly noise.
    """

    def __init__(self, categories: int, seed: int = 0) -> None:
        super().__init__(categories)
        self.agent = Ddpg(TeacherState.zeros(1).features().shape[-1], 1, seed, _DESIGN)
        self._dead_zone = DEAD_ZONE

    def actions(self, features: np.ndarray) -> np.ndarray:
        return self.agent.act(features).reshape(features.shape[:-1])

    def shares(self, state: TeacherState) -> np.ndarray:
        return to_mixture(self.actions(state.features()), self._dead_zone)

    def get_policy(self) -> dict[str, np.ndarray]:
        """Returns what carries over to another student."""
        return self.agent.get_weights(ACTOR) | {"dead_zone": np.array(self._dead_zone)}

    def set_policy(self, policy: Mapping[str, np.ndarray]) -> None:
        """The teachers of earlier releases have no dead zone, and go on without one."""
        self.agent.set_weights(policy, ACTOR)
        self._dead_zone = float(policy.get("dead_zone", 0.0))

    def get_state(self) -> dict[str, np.ndarray]:
        return super().get_state() | self.get_policy()

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        super().set_state(state)
        self.set_policy(state)
