"""The teachers that learn during a run, after the FRAR paper (section 3.1)."""

from collections.abc import Mapping

import numpy as np

from training.curricula.curriculum import Curriculum, Feedback
from training.curricula.ddpg import Ddpg, Design
from training.settings.curricula import TeacherSettings

_DESIGN = Design(actor=(256, 128, 64), critic_state=(256, 128), critic_joint=(128,), restraint=0.05)
#: Actions lie in [-1, 1]; the softmax sees them times this.
_SHARPNESS = 1.5
_REPLAY_BATCH = 128
#: The transitions to gather by exploration alone, before the first update.
_WARM_UP = 8
#: As in the authors' code. A mixture must last some lessons, since momentum delays its effect.
_NOISE_MEMORY, _NOISE_LESSONS = 0.85, 40
_REPLAY = tuple(f"replay/{name}" for name in ("states", "actions", "rewards", "next_states"))

#: This and the next two are `SharedTeacher`'s.
_SHARED_DESIGN = Design(actor=(32, 32), critic_state=None, critic_joint=(64, 64), restraint=0.025)
#: How much of a moving average is the newest lesson.
_NEWEST = 0.3
#: The difference in loss that counts as large.
_LOSS_SCALE = 0.3


def to_mixture(action: np.ndarray, floor: float) -> np.ndarray:
    """Softmax over bounded logits, with `floor` of the whole spread evenly beneath it."""
    weights = np.exp(_SHARPNESS * action.astype(np.float64))
    return floor / len(action) + (1 - floor) * weights / weights.sum()


class Teacher(Curriculum):
    """A DDPG agent that sets each lesson's mixture, and learns from the validation split.

    Its random choices depend on the seed and the lesson's number alone, so a resumed run
    is taught exactly as an unbroken one.
    """

    replay_size = 1000

    def __init__(self, categories: int, settings: TeacherSettings, seed: int) -> None:
        self._settings, self._agent = settings, self._new_agent(categories, settings, seed)
        state, action = self._agent.state_size, self._agent.action_size
        shapes = ((0, state), (0, action), (0,), (0, state))
        self.state_arrays = {
            name: np.zeros(shape, np.float32) for name, shape in zip(_REPLAY, shapes, strict=True)
        }
        self.meet(categories, seed)

    def _new_agent(self, categories: int, settings: TeacherSettings, seed: int) -> Ddpg:
        return Ddpg((2 * settings.teacher_history + 5) * categories + 2, categories, seed, _DESIGN)

    def meet(self, categories: int, seed: int) -> None:
        """Starts on a new student. The agent and the replay buffer stay."""
        self._seed, history = seed, (self._settings.teacher_history, categories)
        self.state_arrays |= {
            "lessons": np.zeros((), np.int64),
            "losses": np.zeros(history),
            "accuracies": np.zeros(history),
            "mean_train_loss": np.zeros(()),
            "accuracy": np.zeros(()),
            "state": np.zeros(self._agent.state_size, np.float32),
            "action": np.zeros(categories, np.float32),
        }

    def mixture(self) -> np.ndarray:
        return to_mixture(self.state_arrays["action"], self._settings.teacher_floor)

    def observe(self, feedback: Feedback) -> dict[str, float]:
        memory, settings = self.state_arrays, self._settings
        first = memory["lessons"] == 0
        memory["lessons"] = memory["lessons"] + 1
        rng = np.random.default_rng([self._seed, int(memory["lessons"]), 2])
        state = self._describe(feedback).astype(np.float32)
        by_loss = settings.teacher_reward == "loss"
        level = float(_fill(-feedback.val_loss if by_loss else feedback.val_accuracy).mean())
        logged = {}
        # The first lesson is uniform, and gives the state and the level to start from.
        if not first:
            gain = level - float(memory["accuracy"])
            logged["reward"] = level if settings.teacher_reward == "accuracy" else gain
            self._remember(memory["state"], memory["action"], logged["reward"], state)
            logged |= self._learn(rng)
        noise = settings.teacher_noise * self._noise()
        memory["action"] = np.clip(self._agent.act(state) + noise, -1, 1).astype(np.float32)
        memory["state"], memory["accuracy"] = state, np.array(level)
        return logged

    def _noise(self) -> np.ndarray:
        """Ornstein-Uhlenbeck noise of unit variance, as a fading sum of each lesson's draw."""
        lessons, size = int(self.state_arrays["lessons"]), len(self.state_arrays["action"])
        ages = np.arange(min(lessons, _NOISE_LESSONS))
        seeds = [[self._seed, lessons - int(age), 6] for age in ages]
        draws = [np.random.default_rng(seed).normal(size=size) for seed in seeds]
        weights = _NOISE_MEMORY**ages
        return weights @ draws / np.linalg.norm(weights)

    def _describe(self, feedback: Feedback) -> np.ndarray:
        return np.concatenate([np.ravel(feature) for feature in self._features(feedback)])

    def _features(self, feedback: Feedback) -> list[np.ndarray]:
        """Lists the paper's features, each scaled to lie within about [-1, 1]."""
        memory = self.state_arrays
        memory["losses"] = np.vstack([memory["losses"][1:], np.tanh(_fill(feedback.val_loss) / 2)])
        memory["accuracies"] = np.vstack([memory["accuracies"][1:], _fill(feedback.val_accuracy)])
        train_loss = _fill(feedback.train_loss)
        step = (train_loss.mean() - memory["mean_train_loss"]) / memory["lessons"]
        memory["mean_train_loss"] = np.array(memory["mean_train_loss"] + step)
        return [
            # Long term: the last N lessons, the newest of which is also near term.
            *memory["losses"],
            *memory["accuracies"],
            # Near term.
            _fill(feedback.confidence),
            np.tanh(train_loss / 2),
            _fill(feedback.val_accuracy),
            np.tanh(memory["mean_train_loss"] / 2),
            feedback.drawn / max(feedback.drawn.max(), 1),
            memory["action"],
            np.array(feedback.progress),
        ]

    def _remember(
        self, state: np.ndarray, action: np.ndarray, reward: float, next_state: np.ndarray
    ) -> None:
        self._store(state[None], action[None], np.array([reward]), next_state[None])

    def _store(self, *transitions: np.ndarray) -> None:
        for name, rows in zip(_REPLAY, transitions, strict=True):
            joined = np.concatenate([self.state_arrays[name], rows.astype(np.float32)])
            self.state_arrays[name] = joined[-self.replay_size :]

    def _learn(self, rng: np.random.Generator) -> dict[str, float]:
        states, actions, rewards, next_states = (self.state_arrays[name] for name in _REPLAY)
        if len(rewards) < _WARM_UP or not self._settings.teacher_updates:
            return {}
        # Gains are thousandths and accuracies barely move: standardise either.
        rewards = (rewards - rewards.mean()) / (rewards.std() + 1e-8)
        losses = [
            self._agent.learn(states[rows], actions[rows], rewards[rows], next_states[rows])
            for rows in rng.integers(
                len(rewards), size=(self._settings.teacher_updates, _REPLAY_BATCH)
            )
        ]
        actor_loss, critic_loss = np.mean(losses, axis=0).tolist()
        return {"actor_loss": actor_loss, "critic_loss": critic_loss}

    def get_state(self) -> dict[str, np.ndarray]:
        weights = {f"agent/{name}": value for name, value in self._agent.get_weights().items()}
        return super().get_state() | weights

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        super().set_state(state)
        self._agent.set_weights({name.removeprefix("agent/"): state[name] for name in state})


def _fill(values: np.ndarray) -> np.ndarray:
    """Gives a category without examples the mean of the others."""
    known = ~np.isnan(values)
    return np.where(known, values, values[known].mean() if known.any() else 0)


class SharedTeacher(Teacher):
    """What saved teachers of version 1, and their checkpoints, hold. None is made anew.

    It sets each category's logit from that category's features, with the same weights.
    A lesson is one transition for each category, all with the lesson's reward. What the agent
    learns is about kinds of category, so it holds for another student with other categories.
    """

    replay_size = 20_000

    def _new_agent(self, categories: int, settings: TeacherSettings, seed: int) -> Ddpg:
        return Ddpg(2 * settings.teacher_history + 11, 1, seed, _SHARED_DESIGN)

    def meet(self, categories: int, seed: int) -> None:
        super().meet(categories, seed)
        self.state_arrays |= {"averages": np.zeros((2, categories)), "reward_moments": np.zeros(2)}

    def _describe(self, feedback: Feedback) -> np.ndarray:
        """Adds to the paper's features how a category stands against the others.

        That is its training loss, its validation loss, their gap and the latter's recent fall.
        """
        losses = np.array([_fill(feedback.train_loss), _fill(feedback.val_loss)])
        averages = self.state_arrays["averages"]
        averages += self._newest(self.state_arrays["lessons"]) * (losses - averages)
        train, val = averages
        relative = np.array([train, val, train - val, val - losses[1]])
        relative = np.tanh((relative - relative.mean(axis=1, keepdims=True)) / _LOSS_SCALE)
        return np.column_stack(np.broadcast_arrays(*self._features(feedback), *relative))

    def _remember(
        self, state: np.ndarray, action: np.ndarray, reward: float, next_state: np.ndarray
    ) -> None:
        """Stores how far a reward beat the recent ones, in their units, so that students agree."""
        moments, count = self.state_arrays["reward_moments"], self.state_arrays["lessons"] - 1
        surprise = reward - moments[0]
        moments += self._newest(count) * np.array([surprise, surprise**2 - moments[1]])
        if count > 1:
            rewards = np.full(len(action), surprise / np.sqrt(moments[1] + 1e-12))
            self._store(state, action[:, None], rewards, next_state)

    @staticmethod
    def _newest(count: np.ndarray) -> float:
        return max(_NEWEST, 1 / float(count))
