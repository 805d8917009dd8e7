"""Aioli (Chen et al., 2024): short bursts show what each category does for the validation loss."""

import numpy as np
from scipy.special import softmax

from training.curricula.curriculum import Feedback
from training.curricula.revising import InTurns

#: A category's share of its own burst.
_BURST_SHARE = 0.75
#: The bursts take one in this many parts of a round.
_PARTS = 4
#: The most by which a round changes a category's logit.
_STEP = 1.0


class Aioli(InTurns):
    """A round has a burst of one turn for each category, in random order, then the new mixture."""

    def __init__(self, categories: int, seed: int) -> None:
        zeros = np.zeros(categories)
        super().__init__(
            categories, turns=np.array(0), loss=np.zeros(()), falls=zeros, logits=zeros
        )
        self._seed, self._count = seed, categories

    @property
    def validates_turn(self) -> bool:
        """A round's first turn gives the loss before the bursts."""
        return int(self.memory["turns"]) % (_PARTS * self._count) <= self._count

    def next_mixture(self, turn: Feedback) -> np.ndarray:
        memory, count = self.memory, self._count
        number, place = divmod(int(memory["turns"]), _PARTS * count)
        order = np.random.default_rng([self._seed, number, 5]).permutation(count)
        if self.validates_turn:
            loss = np.nansum(turn.val_loss)
            if place:
                is_burst = np.arange(count) == order[place - 1]
                memory["falls"] = np.where(is_burst, memory["loss"] - loss, memory["falls"])
            memory["loss"] = loss
        memory["turns"] = memory["turns"] + 1
        if place < count and count > 1:
            others = (1 - _BURST_SHARE) / (count - 1)
            return np.where(np.arange(count) == order[place], _BURST_SHARE, others)
        if place == count:
            # The paper solves for each category's effect on each loss, and sums over the losses.
            # All bursts have one shape, so that sum is the burst's fall, scaled and shifted.
            gains = memory["falls"] - memory["falls"].mean()
            memory["logits"] = memory["logits"] + _STEP * gains / (np.abs(gains).max() + 1e-12)
        return softmax(memory["logits"])
