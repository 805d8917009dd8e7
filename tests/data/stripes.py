"""A family from outside the package: 2 x 2 or 2 x 3, with 3 to 5 candidates, in colour."""

from dataclasses import dataclass

import numpy as np

from training.data.dice import Dice
from training.data.generated import GeneratedPuzzles


@dataclass(frozen=True)
class StripeSettings:
    seed: int = 0


class Stripes(GeneratedPuzzles):
    family, generator_type = "stripes", StripeSettings
    categories = ("three", "four", "five")

    def make(self, requests):
        print("a family's own chatter must not reach a worker's pipe")
        dice = [Dice(self.generator.seed, x.split, x.number) for x in requests]
        rules = [x.rule or d.pick(self.categories) for x, d in zip(requests, dice, strict=True)]
        kinds = np.array([self.categories.index(rule) for rule in rules])
        stripes = np.array([d.picks(range(256), 10 * 8 * 3) for d in dice], np.uint8)
        panels = stripes.reshape(-1, 10, 8, 1, 3).repeat(8, axis=2).repeat(64, axis=3)
        return {
            "context": panels[:, :5],
            "candidates": panels[:, 5:],
            "context_count": np.where(kinds, 5, 3).astype(np.int32),
            "candidate_count": kinds + 3,
            "answers": np.zeros(len(requests), int),
            "membership": np.eye(3, dtype=bool)[kinds],
        }
