"""An export that fails, or finds its folder taken, loses nothing and names the cause."""

import re
import resource
from contextlib import nullcontext

import keras
import numpy as np
import pytest
import tf2onnx
from keras import ops

import training
from serving import UserError
from serving.__main__ import main
from serving.http.repository import Model
from serving.runtimes import load_runtime
from tests.training.exporting import card_of, ranker, single
from tests.training.toy import ToyTask, toy_config
from training.export import parity, writers
from training.loop.run import run
from training.runs.run_folder import RunFolder


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_export_is_never_replaced(tmp_path, capsys):
    first = training.export.export_model(ranker(), tmp_path / "1")
    before = files_of(first)
    assert training.export.export_model(ranker(), first) == tmp_path / "2"
    assert f"this export is {tmp_path / '2'}" in capsys.readouterr().err
    assert files_of(first) == before
    with pytest.raises(UserError, match="would overwrite assets"):
        training.export.export_model(ranker(), first.rename(tmp_path / "mine"))


@pytest.mark.parametrize(
    "errors, is_kept",
    [
        ([1e-3, 0, 0, 0, 0], True),
        ([1e-3] * 5, False),
        ([0, 0, 0, 0, 0.1], False),
        ([0, float("nan"), 0, 0, 0], False),
    ],
)
def test_rounding_on_a_rare_input_costs_no_format(tmp_path, monkeypatch, errors, is_kept):
    def load(runtime, *place):
        run, added = load_runtime(runtime, *place), iter(errors if runtime == "onnx" else [0] * 5)
        return lambda inputs: {"output": run(inputs)["output"] + next(added)}

    monkeypatch.setattr(parity, "load_runtime", load)
    with nullcontext() if is_kept else pytest.raises(UserError, match="'output' differs"):
        training.export.export_model(ranker(), tmp_path / "1")
    assert (tmp_path / "1/model.onnx").exists() == is_kept


def test_a_file_that_differs_from_the_model_is_left_out(tmp_path, monkeypatch):
    other = (training.export.export_model(ranker(), tmp_path / "1") / "model.onnx").read_bytes()
    monkeypatch.setattr(writers, "write_onnx", lambda serve, path: path.write_bytes(other))
    with pytest.raises(UserError, match=r"2: lacks model\.onnx, since 'output' differs"):
        training.export.export_model(ranker(), tmp_path / "2")
    assert set(card_of(tmp_path / "2")["parity"]) == {"keras", "tensorflow"}
    assert not (tmp_path / "2/model.onnx").exists()


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path):
    model, limits = ranker(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(UserError, match=r"1: cannot be written \(File too large\)"):
            training.export.export_model(model, tmp_path / "1")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


class InNumPy(keras.layers.Layer):
    def call(self, x):
        return ops.convert_to_tensor(np.sort(x))

    def compute_output_shape(self, shape):
        return shape


@pytest.mark.parametrize(
    "model, kept, cause",
    [
        (
            lambda: single(
                keras.layers.IntegerLookup(vocabulary=[1], name="ids"), (1,), "x", "int64"
            ),
            {"keras", "tensorflow"},
            r"model\.onnx, since the layer 'ids' \(IntegerLookup\)",
        ),
        (
            lambda: single(keras.layers.Dense(1), (1,), "Left Item"),
            {"keras", "onnx"},
            "saved_model.pb, since its input 'Left Item'",
        ),
        (lambda: single(InNumPy(name="sorting"), (3,)), {"keras"}, "the layer 'sorting'"),
        (lambda: single(ops.log, (30,)), {"keras"}, "NaN or infinite"),
    ],
    ids=["lookup", "name", "numpy", "nan"],
)
def test_the_formats_that_work_are_kept_and_the_cause_is_named(model, kept, cause, tmp_path):
    with pytest.raises(UserError, match=rf"^[^\n]*{cause}[^\n]*$"):
        training.export.export_model(model(), tmp_path)
    assert set(card_of(tmp_path)["parity"]) == kept and (tmp_path / "model.keras").exists()


def test_an_input_of_strings_is_named(tmp_path):
    model = single(keras.layers.StringLookup(vocabulary=["a"]), (1,), "word", "string")
    with pytest.raises(UserError, match="its input 'word' holds strings"):
        training.export.export_model(model, tmp_path)


def test_a_run_keeps_its_result_and_its_model_when_onnx_lacks_an_operation(tmp_path, capsys):
    class Unconvertible(ToyTask):
        def build_model(self, start=None):
            x = keras.Input((6,), name="x")
            orthogonal = ops.qr(ops.reshape(x, (-1, 3, 2)))[0]
            return keras.Model({"x": x}, keras.layers.Dense(1)(orthogonal[:, 0]))

    folder = RunFolder(tmp_path / "run")
    for _ in range(2):
        assert run(Unconvertible(), toy_config(steps=1), folder)["steps"] == 1
        assert re.search(r"1: lacks model.onnx, since the layer 'qr", capsys.readouterr().err)
    (export,) = folder.exports.iterdir()
    with pytest.raises(UserError, match=r"has no model\.onnx, since the layer 'qr"):
        Model("run", 1, export, "cpu")
    main(["deploy", "--models", str(folder.path), "--out", str(tmp_path / "out")])
    assert [x.name for x in (tmp_path / "out").iterdir()] == ["tf-serving"]
    assert (tmp_path / "out/tf-serving/run/1/saved_model.pb").exists()


def test_an_optimisation_that_fails_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(tf2onnx.optimizer.LoopOptimizer, "optimize", lambda *_: 1 / 0)
    assert card_of(training.export.export_model(ranker(), tmp_path))["parity"]["onnx"] < 1e-4


def test_a_users_files_are_never_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match=r"would overwrite notes\.txt"):
        training.export.export_model(ranker(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
