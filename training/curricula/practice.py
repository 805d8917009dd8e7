"""`python -m training.curricula.practice`: trains the default teacher on simulated students.

A real run gives tens of noisy rewards, and DDPG needs many thousands. A simulated one can be
differentiated, which tells what every category's share in every turn did for the final errors.
"""

import math
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import trange

from serving.common import cli
from training.common import backend

# These load Keras, which `--help` does without.
if TYPE_CHECKING:
    from keras_relational.teacher.state import TeacherState
    from training.curricula.ddpg import Ddpg
    from training.curricula.simulated.students import Students

_STUDENTS, _CLASS_SIZE = 12_000, 48
#: The replay buffer holds this many classes, and this many decisions of each, whatever its size.
_CLASSES_KEPT, _DECISIONS_KEPT = 20, 6000
_UPDATES_PER_CLASS, _BATCH = 40, 1024
#: The standard deviation of the actions that the critic is shown, around the actor's own.
_EXPLORATION = 0.4
#: Slight preferences pay with simulated students, but cost real ones accuracy where no mixture is
#: better. So outside practice, a logit that is this near to the median counts as the median.
_DEAD_ZONE = 0.4


def advantages(students: "Students", mixtures: np.ndarray) -> np.ndarray:
    """Returns how much more an example of a category was worth than one of its turn's mixture.

    The unit is the worth of the student's average example, so that all students count alike.
    """
    import tensorflow as tf

    from training.curricula.simulated.students import errors_after

    with tf.device("CPU:0"), tf.GradientTape() as tape:
        shares = tf.constant(mixtures)
        tape.watch(shares)
        errors = errors_after(students, tf.unstack(shares), tf.constant)
    worth = -tape.gradient(errors, shares).numpy()  # (turns, students, categories)
    usual = (mixtures * worth).sum(axis=2, keepdims=True)
    unit = (mixtures * np.abs(worth)).sum(axis=2, keepdims=True).mean(axis=0)
    return np.clip((worth - usual) / (unit + 1e-12), -4, 4)


def _decisions(agent: "Ddpg", students: "Students", rng: np.random.Generator) -> np.ndarray:
    """Teaches a class. Returns some rows of a state, the action taken and its advantage."""
    from keras_relational.teacher.policy import to_mixture
    from training.curricula.simulated.students import teach

    states, actions = [], []

    def shares(state: "TeacherState") -> np.ndarray:
        states.append(state.features())
        actions.append(agent.act(states[-1]).reshape(students.shape))
        return to_mixture(actions[-1])

    # The first turn is uniform, and so no decision.
    advantage = advantages(students, teach(students, shares, rng))[1:]
    rows = np.concatenate([states, np.stack([actions, advantage], axis=-1)], axis=-1)
    return rng.choice(rows.reshape(-1, rows.shape[-1]).astype(np.float32), _DECISIONS_KEPT)


def practise(students: int, seed: int) -> "Ddpg":
    from training.curricula.practised_teacher import new_agent
    from training.curricula.simulated.population import random_class

    rng, agent = np.random.default_rng(seed), new_agent(seed)
    replay: deque[np.ndarray] = deque(maxlen=_CLASSES_KEPT)
    classes = math.ceil(students / _CLASS_SIZE)
    for number in trange(classes, unit="class", disable=None):
        size = min(_CLASS_SIZE, students - number * _CLASS_SIZE)
        replay.append(_decisions(agent, random_class(size, rng), rng))
        agent.scale_rates(1 - number / classes)
        for rows in rng.choice(np.concatenate(replay), (_UPDATES_PER_CLASS, _BATCH)):
            states, taken, advantage = rows[:, :-2], rows[:, -2], rows[:, -1]
            change = rng.normal(0, _EXPLORATION, _BATCH).astype(np.float32)
            # An advantage is a slope, and holds only near the action that was taken.
            rewards = advantage * change - change**2
            agent.learn(states, (taken + change)[:, None], rewards, states)
    return agent


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser(
        "python -m training.curricula.practice",
        "Trains a teacher on simulated students, and saves it for --set teacher=FILE.",
    )
    flag, count = parser.add_argument, cli.integer_from(1)
    flag("--students", type=count, default=_STUDENTS, metavar="N", help=f"default: {_STUDENTS}")
    flag("--seed", type=cli.integer_from(0), default=0, metavar="N", help="default: 0")
    flag("--out", type=Path, default=Path("teacher.npz"), metavar="FILE", help="teacher.npz")
    flags = parser.parse_args(argv)
    backend.require_tf_agents("practice")
    backend.start()
    from training.curricula.practised_teacher import ACTOR
    from training.curricula.saved_teachers import save_teacher

    flags.out.parent.mkdir(parents=True, exist_ok=True)
    actor = practise(flags.students, flags.seed).get_weights(ACTOR)
    save_teacher(actor | {"dead_zone": np.array(_DEAD_ZONE)}, flags.out)
    print(flags.out)
    return 0


if __name__ == "__main__":
    cli.run(main)
