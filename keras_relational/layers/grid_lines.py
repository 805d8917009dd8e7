"""The rows and columns of a 3 x 3 puzzle, with each candidate in its last cell."""

from collections.abc import Callable, Iterable, Sequence

from keras import ops

from keras_relational.layers.base import Tensor

# Cells count from 0 in reading order. Rows come before columns throughout.
#: The rows, then the columns. Cell 8 stands for the missing panel.
GRID_LINES = (((0, 1, 2), (3, 4, 5), (6, 7, 8)), ((0, 3, 6), (1, 4, 7), (2, 5, 8)))
_COMPLETE_LINES = ((0, 1, 2), (3, 4, 5), (0, 3, 6), (1, 4, 7))
_OPEN_LINES = ((6, 7), (2, 5))
_OPEN_CELLS = (*(i for i, _ in _OPEN_LINES), *(j for _, j in _OPEN_LINES))
_CONTEXT_PAIRS = (
    *((i, j) for i, j, _ in _COMPLETE_LINES),
    *_OPEN_LINES,
    *((i, k) for i, _, k in _COMPLETE_LINES),
    *((j, k) for _, j, k in _COMPLETE_LINES),
)


def stack_lines(cells: Tensor, candidates: Tensor, directions: int) -> Tensor:
    """Maps `(batch, panels, things, ...)` to `(batch * directions * lines * things, 3, ...)`.

    In each direction the lines within `cells`, 8 or 9 of them, precede those that candidates end.
    """
    for_each_candidate, stacked = ops.zeros_like(candidates), []
    for lines in GRID_LINES[:directions]:
        within = lines[: cells.shape[1] // 3]
        by_place = [ops.take(cells, list(i), axis=1) for i in zip(*within, strict=True)]
        opening = [cells[:, i : i + 1] + for_each_candidate for i in lines[2][:2]]
        stacked += [ops.stack(by_place, axis=3), ops.stack([*opening, candidates], axis=3)]
    return ops.reshape(ops.concatenate(stacked, axis=1), (-1, 3, *cells.shape[3:]))


def embed_lines(
    relate: Callable[[Tensor, Tensor], Tensor], panels: Iterable[Tensor], one_pair: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Makes `e_ij || e_ik || e_jk` for the 4 complete lines and the 2 that each candidate ends.

    Args:
        relate: Gives `e` from two panels, whose leading axes broadcast.
        panels: The context `(batch, 8, ...)` and the candidates `(batch, n, ...)`.
        one_pair: The shape of one `e`.

    Returns:
        `(batch, 4, *one_line)` and `(batch, n, 2, *one_line)`, where a line's last axis is
        three times a pair's.
    """
    context, candidates = panels

    def cells(indices: Iterable[int]) -> Tensor:
        return ops.take(context, list(indices), axis=1)

    shared = relate(*map(cells, zip(*_CONTEXT_PAIRS, strict=True)))
    shared = ops.reshape(shared, (-1, len(_CONTEXT_PAIRS), *one_pair))
    complete = ops.concatenate([shared[:, :4], shared[:, 6:10], shared[:, 10:]], axis=-1)
    with_candidate = relate(ops.expand_dims(cells(_OPEN_CELLS), 1), ops.expand_dims(candidates, 2))
    with_candidate = ops.reshape(
        with_candidate, (-1, ops.shape(candidates)[1], len(_OPEN_CELLS), *one_pair)
    )
    first, second = ops.split(with_candidate, 2, axis=2)
    opening = ops.expand_dims(shared[:, 4:6], 1) + ops.zeros_like(first)
    return complete, ops.concatenate([opening, first, second], axis=-1)
