"""What only the deep sizes of `general` have. `test_general.py` holds what all sizes share."""

import keras
import numpy as np
import pytest

from keras_relational import models
from keras_relational.models.general.deep_reasoner import COMPARISONS
from keras_relational.models.general.views import view_distances
from tests.library.cases import assert_close
from tests.library.test_general import puzzles, solver
from training.settings import models as settings


def test_a_transposed_matrix_swaps_the_directions_and_changes_nothing_else():
    x = puzzles(8, 3, size="medium")
    plain = solver("medium")(x)
    transposed = solver("medium")({**x, "context": x["context"][:, [0, 3, 6, 1, 4, 7, 2, 5]]})
    assert_close(transposed["logits"], plain["logits"])
    assert_close(transposed["faults"], plain["faults"])
    assert_close(transposed["candidate_rules"], np.roll(plain["candidate_rules"], 2, axis=-1))
    assert np.ptp(plain["candidate_rules"].numpy()[..., ::2], axis=-1).min() > 1e-5


def test_the_distances_between_views_follow_their_formula():
    pictures = np.random.default_rng(0).random((10, 6, 6)).astype("float32") ** 4
    found = np.array(view_distances(*np.split(pictures.reshape(1, 10, 36), [8], 1), floor=0.0))[1]
    a, b = pictures[2], pictures[9]
    views = [np.rot90(picture, turns) for picture in (b, b.T) for turns in range(4)]
    apart = [np.sqrt(((a - view) ** 2).sum() / ((a**2).sum() + (b**2).sum())) for view in views]
    covered = [(a * view).sum() / (a**2).sum() for view in views]
    assert_close(found[2, 8, :8], np.transpose([2 * np.array(apart) - 1, np.array(covered) - 1]))


def test_a_bar_matches_a_slanted_bar_in_an_eighth_turn_alone():
    y, x = np.indices((20, 20)) - 9.5
    level, slanted = (
        np.exp(-(along**2) / 30 - across**2 / 3)
        for along, across in ((x, y), ((x + y) / 2**0.5, (x - y) / 2**0.5))
    )
    pictures = np.array([level, *[slanted] * 8], "float32").reshape(1, 9, 400)
    apart = (
        np.array(view_distances(pictures[:, :8], pictures[:, 8:], floor=0.0))[0, 0, 1, :, 0] + 1
    ) / 2
    overlap = (1 + (30 - 3) ** 2 / (4 * 30 * 3) / 2) ** -0.5  # of two such bell curves
    assert apart[:8] == pytest.approx([(1 - overlap) ** 0.5] * 8, abs=0.001)
    assert apart[8:].min() < apart[0] / 2


def test_a_comparison_can_be_left_out_and_features_judged_together():
    model = models.build("general", "large", comparisons=["features"], feature_dim=32)
    assert model.get_layer("reasoner").feature_judge.tags.shape[0] == 3
    assert not hasattr(model.get_layer("reasoner"), "place_judge")
    assert keras.tree.flatten(model.output)[0].shape == (None, None)
    assert settings.COMPARISONS == COMPARISONS


def test_the_compact_size_has_no_design_to_set():
    with pytest.raises(ValueError, match="needs size='medium'"):
        models.build("general", feature_dim=2)
