"""Small puzzles of any kind, and the files that users keep them in."""

import io

import numpy as np
from PIL import Image

from tests.helpers import npz_bytes


def own_arrays(seed, context=3, candidates=5, size=(24, 24), colour=False, **labels):
    """The arrays of an npz file, in which every panel is unlike every other."""
    shape = (context + candidates, *size, 3) if colour else (context + candidates, *size)
    panels = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    target = np.array(seed % candidates)
    return {"context": panels[:context], "candidates": panels[context:], "target": target, **labels}


def own_bytes(seed, **options):
    return npz_bytes(**own_arrays(seed, **options))


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def parquet_bytes(rows, **options):
    """Takes each row's arrays as an npz file has them, and stores them as the public copies do."""
    import pyarrow.parquet

    def stored(arrays):
        row = {key: np.asarray(x).tolist() for key, x in arrays.items() if np.ndim(x) < 3}
        for column, key in (("panels", "context"), ("choices", "candidates")):
            row[column] = [{"bytes": png(panel), "path": None} for panel in arrays[key]]
        return row

    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([*map(stored, rows)]), file, **options)
    return file.getvalue()
