"""Mixed float16, as older GPUs use it, on the CPU."""

import numpy as np
import pytest
from keras import ops

from serving import UserError
from tests.training.toy import ToyTask, toy_config, toy_trainer, train
from training.loop.devices import gpu_precision
from training.loop.optimization import next_loss_scale

SGD = {"optimizer": "sgd", "momentum": 0.0, "clip_norm": 0.0}


class Scaled(ToyTask):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def measure(self, outputs, labels):
        measures = super().measure(outputs, labels)
        return measures._replace(objective=measures.objective * self.factor)


def first_bias(precision, scale=None):
    """The bias starts at zero and has no penalty, so this is its whole gradient."""
    trainer = toy_trainer(Scaled(1e-7), toy_config(SGD | {"precision": precision}))
    if scale:
        state = trainer._runner.get_state()
        trainer._runner.set_state(state._replace(loss_scale=np.float32([scale, 0])))
    next(trainer.train())
    return trainer.model.get_weights()[1].item()


def test_scaling_keeps_a_gradient_that_float16_would_round_to_zero():
    assert first_bias("float16", scale=1) == 0
    assert first_bias("float16") == pytest.approx(first_bias("float32"), rel=0.02, abs=0)


@pytest.mark.parametrize("xla", ["off", "on"])
def test_an_overflow_skips_the_update_and_halves_the_scale(xla):
    trainer = toy_trainer(Scaled(1e4), toy_config({"precision": "float16"}, xla=xla))
    before = trainer.checkpoint()
    next(trainer.train())
    after = trainer.checkpoint()
    np.testing.assert_equal(after.model, before.model)
    assert after.optimizer[0] == 0
    assert after.loss_scale[0] == before.loss_scale[0] / 2


def test_float16_learns_as_float32_does():
    half, full = (train(ToyTask(), toy_config({"precision": x})) for x in ("float16", "float32"))
    assert half.model.compute_dtype == "float16" and half.model.weights[0].dtype == "float32"
    assert half.history[-1]["val_loss"] == pytest.approx(full.history[-1]["val_loss"], rel=0.01)


def test_a_gradient_that_no_scale_can_save_stops_the_run():
    with pytest.raises(UserError, match=r"the gradient became NaN.*precision=float32"):
        train(Scaled(1e20), toy_config({"precision": "float16"}, steps=50))


@pytest.mark.parametrize(
    "calm_steps, finite, expected",
    [(1998, True, [8, 1999]), (1999, True, [16, 0]), (5, False, [4, 0])],
)
def test_the_scale_doubles_after_2000_calm_steps(calm_steps, finite, expected):
    state = ops.array([8.0, calm_steps])
    assert next_loss_scale(state, ops.array(finite)).numpy().tolist() == expected


def test_auto_follows_the_gpu():
    assert [gpu_precision(x) for x in (6.1, 7.5, 9)] == ["float32", "float16", "bfloat16"]
