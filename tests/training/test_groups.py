"""A run's results by layout and by rule."""

import numpy as np
import pytest

from training.commands.puzzle_command import plan
from training.data.generated import LAYOUT_NAMES
from training.data.opening import open_source

STUDENT = f"{__name__}:darkest_candidate"


def darkest_candidate(bits):
    """Picks the candidate with most ink, so that a test can work out its answers."""
    import keras

    inputs = {
        x: keras.Input((8, 160, 160), dtype="uint8", name=x) for x in ("context", "candidates")
    }
    darkness = -keras.ops.mean(keras.ops.cast(inputs["candidates"], "float32"), axis=(2, 3))
    unused = 0 * keras.ops.mean(keras.ops.cast(inputs["context"], "float32"), axis=(2, 3))
    logits = keras.layers.Dense(1, kernel_initializer="ones")((darkness + unused)[..., None])
    return keras.Model(inputs, {"logits": logits[..., 0]})


def results_of(folder, *flags):
    settings = ("test_size=30", "validation_size=4", "learning_rate=1e-9", "precision=float32")
    flags += ("--model", STUDENT, "--supervision", "answers", "--curriculum", "uniform")
    flags += ("--steps", 1, "--batch-size", 8, "--workers", 0, "--out", folder)
    flags += tuple(f"--set={setting}" for setting in settings)
    return plan("raven", list(map(str, flags))).run(export=False)


def test_validation_stands_beside_test_by_layout(tmp_path):
    results = results_of(tmp_path, "--regime", "attributeless-position", "--set=train_size=20")
    source = open_source("raven", regime="attributeless-position")
    for split in ("val", "test"):
        batch = source.take(split, range(30))
        darkest = batch.inputs["candidates"].sum(axis=(2, 3)).argmin(axis=1)
        right = darkest == batch.labels["answers"]
        rows = {name: right[place::7] for place, name in enumerate(LAYOUT_NAMES)}
        assert results[f"{split}_count_by_layout"] == {x: len(rows[x]) for x in rows}
        assert results[f"{split}_accuracy_by_layout"] == {x: np.mean(rows[x]) for x in rows}
    assert results["unbalanced_val_count"] == 30
    assert set(results["test_count_by_rule"]) - set(results["val_count_by_rule"]) >= {
        "position arithmetic"
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a-i-raven", "mesh"])
def test_official_files_train_from_their_answers(name, reference, tmp_path):
    results = results_of(tmp_path, "--data", reference / f"{name}.tar.gz")
    for split in ("val", "test"):
        assert results[f"{split}_count_by_layout"] == dict.fromkeys(LAYOUT_NAMES, 2)
