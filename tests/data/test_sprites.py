import hashlib
import tracemalloc

import h5py
import numpy as np
import pytest

import training
from serving import UserError
from tests.helpers import npz_bytes
from training.data import open_sprites, sprites
from training.data.sprites import files

CLASSES = np.array([[0, 5, 0, 0, 31], [1, 0, 12, 20, 4], [2, 3, 39, 6, 8]])
VALUES = np.array(
    [
        [1, 1, 1.0, 0, 0, 1],
        [1, 2, 0.5, 2 * np.pi * 12 / 39, 20 / 31, 4 / 31],
        [1, 3, 0.8, 2 * np.pi, 6 / 31, 8 / 31],
    ]
)
ROWS = (((CLASSES[:, 0] * 6 + CLASSES[:, 1]) * 40 + CLASSES[:, 2]) * 32 + CLASSES[:, 3]) * 32
ROWS += CLASSES[:, 4]
IMAGES = sprites.draw(CLASSES)


def test_the_largest_square_in_a_corner():
    """Its origin is (16, 48), and pixel centres within 9.6 of that are on."""
    expected = np.zeros((64, 64), np.uint8)
    expected[38:58, 6:26] = 1
    np.testing.assert_array_equal(IMAGES[0], expected)


def test_areas_and_the_direction_of_turning():
    classes = [[shape, 5, turn, 15, 15] for shape in range(3) for turn in range(40)]
    images = sprites.draw(np.array(classes)).reshape(3, 40, 64, 64)
    np.testing.assert_allclose(images.sum((2, 3)).mean(1), [368.6, 289.3, 224.5], rtol=0.015)
    rows, columns = np.nonzero(images[1, 5])
    assert np.corrcoef(rows, columns)[0, 1] < -0.3  # an eighth of a turn lifts the right end


def test_generated_sprites_are_in_the_official_order_and_never_change():
    found = open_sprites()
    assert len(found) == 737_280
    np.testing.assert_array_equal(found.classes[ROWS], CLASSES)
    digest = hashlib.sha256(found.images(range(0, len(found), 997)).tobytes()).hexdigest()
    assert (sprites.drawing.VERSION, digest[:16]) == (1, "4a871966bde071b1")


SAVES = {
    "official": {
        "latents_values": VALUES,
        "latents_classes": np.column_stack([[0] * 3, CLASSES]),
        "metadata": np.array({"pickled": True}),
    },
    "five renumbered columns": {"latents_values": VALUES[:, 1:], "latents_classes": CLASSES // 2},
    "rows and renumbered classes": {
        "original_dataset_indices": ROWS,
        "latents_classes": CLASSES // 2,
    },
    "classes alone": {"latents_classes": CLASSES.astype(float)},
    "0 and 255, with a channel": {"imgs": IMAGES[..., None] * 255, "latents_values": VALUES},
    "float32": {"imgs": IMAGES.astype("f4"), "latents_values": VALUES.astype("f4")},
}


@pytest.mark.parametrize("arrays", SAVES.values(), ids=SAVES)
@pytest.mark.parametrize("suffix", [".npz", ".hdf5"])
def test_every_save_gives_the_same_sprites(tmp_path, capsys, arrays, suffix, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK", 2)
    arrays, path = {"imgs": IMAGES, **arrays}, tmp_path / f"dsprites{suffix}"
    if suffix == ".npz":
        path.write_bytes(npz_bytes(**arrays))
    else:
        with h5py.File(path, "w") as file:
            for key in set(arrays) - {"metadata"}:
                file[key.replace("latents_", "latents/")] = arrays[key]
    for found in (open_sprites(path), open_sprites(tmp_path)):
        np.testing.assert_array_equal(found.classes, CLASSES)
        np.testing.assert_array_equal(found.images([2, 0]), IMAGES[[2, 0]], strict=True)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "data, message",
    [
        (npz_bytes(image=IMAGES), r"no 'imgs', only \['image'\]"),
        (npz_bytes(imgs=IMAGES), "has none of latents_values"),
        (npz_bytes(imgs=IMAGES[:, :32], latents_values=VALUES), r"shape \(3, 32, 64\)"),
        (npz_bytes(imgs=IMAGES, latents_values=VALUES[:2]), r"expected \(3, 5\) or \(3, 6\)"),
        (npz_bytes(imgs=IMAGES, latents_values=VALUES[:, :5]), "which dSprites does not"),
        (npz_bytes(imgs=IMAGES, latents_classes=CLASSES + 1), "whole numbers from 0 and below"),
        (npz_bytes(imgs=IMAGES, latents_values=VALUES.astype(object)), "pickled"),
        (npz_bytes(imgs=IMAGES, latents_values=VALUES)[:-40], "damaged, truncated"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, data, message):
    (tmp_path / "bad.npz").write_bytes(data)
    with pytest.raises(UserError, match=f"bad.npz: .*{message}"):
        open_sprites(tmp_path / "bad.npz")


def test_pictures_are_never_all_held_as_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK", 256)
    written = sprites.generated_sprites(8000)
    sprites.write_sprites(tmp_path / "a.npz", written)
    tracemalloc.start()
    found = open_sprites(tmp_path / "a.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 64 * 64 / 2
    np.testing.assert_array_equal(found.images([0, 7999]), written.images([0, 7999]))


def test_load_multiplies_each_picture_by_one_of_ten_intensities():
    ((images, labels),) = training.data.load("dsprites", count=300, batch_size=300)
    classes = np.column_stack(
        [labels[name] for name in ("shape", "scale", "orientation", "x", "y")]
    )
    intensities = (labels["color"].numpy()[:, None, None] + 1) / 10
    np.testing.assert_allclose(images[..., 0], sprites.draw(classes) * intensities, rtol=1e-6)
    assert set(labels["color"].numpy()) == set(range(10)) and set(classes[:, 0]) == {0, 1, 2}
