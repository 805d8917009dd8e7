"""Trained solvers as Keras models."""

import math
import os
import re
from pathlib import Path

import keras

from keras_relational.layers import checks
from keras_relational.models.stored.readers import PanelReader

#: The full package and the serving one install this folder beside `keras_relational`.
_SHIPPED = Path(__file__).parents[2] / "saved_models"
_FILE = "model.keras"


def from_preset(name: str | os.PathLike[str], *, outputs: str = "logits") -> keras.Model:
    """Loads a trained solver on any backend, ready for `predict`, `compile`, `fit` and `save`.

    Args:
        name: A shipped solver, such as `"general"`, `"raven"` or `"pgm"`, a model folder, or the
            folder of an exported run. `"NAME:VERSION"` pins a version; otherwise it is the newest.
        outputs: `"logits"` gives the candidates' logits `(batch, n)`, as a model from `build` does.
            `"all"` gives the dict that also has the heads and explanations. `"embeddings"` gives
            the panel encoder alone, from uint8 `(batch, panels, side, side)` to
            `(batch, panels, features)`.
    """
    checks.one_of("outputs", outputs, ("logits", "all", "embeddings"))
    model = keras.saving.load_model(_find(name), compile=False)
    if outputs == "embeddings":
        return _panel_encoder(model)
    named = getattr(model, "output", None)  # a subclassed model has none
    if outputs == "all" or not isinstance(named, dict) or "logits" not in named:
        return model
    # Its own class, since `general`'s lets callers leave out an input.
    kind = type(model) if type(model).__module__.startswith("keras_relational") else keras.Model
    return kind(model.input, named["logits"], name=model.name)


def _find(name: str | os.PathLike[str]) -> Path:
    pinned = None if Path(name).exists() else re.fullmatch(r"(.+):(\d+)", os.fspath(name))
    label = pinned[1] if pinned else os.fspath(name)
    shipped = sorted({file.parents[1].name for file in _SHIPPED.glob(f"*/*/{_FILE}")})
    folder = _SHIPPED / label if isinstance(name, str) and label in shipped else Path(label)
    folder = folder.expanduser()
    if not pinned and (folder / _FILE).is_file():
        return folder / _FILE
    files = [*folder.glob(f"*/{_FILE}"), *folder.glob(f"export/*/{_FILE}")]
    versions = {int(file.parent.name): file for file in files if file.parent.name.isdecimal()}
    if not versions:
        known = ", ".join(shipped) or "none here; keras-relational-serving installs them"
        raise ValueError(
            f"{label!r} is no shipped solver, and no folder with an exported {_FILE}. "
            f"The shipped solvers are: {known}"
        )
    version = int(pinned[2]) if pinned else max(versions)
    if version not in versions:
        raise ValueError(f"{label!r} has no version {version}, only {sorted(versions)}.")
    return versions[version]


def _panel_encoder(model: keras.Model) -> keras.Model:
    """Calls the solver's first stage on panels alone, and flattens what it finds in each."""
    reader = next((x for x in model.layers if x.name in ("reader", "encoder")), None)
    if reader is None:
        raise ValueError(
            f"{model.name!r} has no layer named 'reader' or 'encoder' to embed panels."
        )
    panels = keras.Input((None, *model.input["context"].shape[2:]), dtype="uint8", name="panels")
    # `general` takes the paper's colour from the first three panels, so there must be three.
    parts = [panels, panels[:, :1], panels[:, :1]]
    if isinstance(reader, PanelReader):  # older files', which take two parts
        found = keras.tree.flatten(reader([panels, keras.ops.concatenate(parts[1:], axis=1)]))[0]
    else:
        alone = {"alone": True} if getattr(reader, "attention", 0) else {}
        found = keras.tree.flatten(reader(keras.ops.concatenate(parts, axis=1), **alone))[0][:, :-2]
    width = math.prod(found.shape[2:])
    return keras.Model(
        panels, keras.layers.Reshape((-1, width))(found), name=f"{model.name}_encoder"
    )
