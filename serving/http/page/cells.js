// The geometry of marked cells. A cell is `{ picture, role, corners }`: the index of its picture,
// "matrix" or "candidate", and four corners clockwise from the top left, in that picture's pixels.
// A box is `[left, top, right, bottom]`. Nothing here changes a cell; it makes a new one.

import { counted } from "./words.js";

const MOST_CANDIDATES = 64;
// The cells in each row of a matrix. An analogy, "A is to B as C is to ?", may stand in one row.
const MATRICES = ["3,3,3", "3,3", "2,2", "4"];

export const withRole = (cells, role) => cells.filter((cell) => cell.role === role);
export const areKin = (one, other) => one.role === other.role && one.picture === other.picture;
export const sizeOf = ([left, top, right, bottom]) => [right - left, bottom - top];
export const middleOf = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];
export const boxAround = ([x, y], [width, height]) => [x - width / 2, y - height / 2, x + width / 2, y + height / 2];

export function cellIn([left, top, right, bottom], picture, role) {
  return { picture, role, corners: [[left, top], [right, top], [right, bottom], [left, bottom]] };
}

export function boxOf(...cells) {
  const [xs, ys] = [0, 1].map((axis) => cells.flatMap((cell) => cell.corners.map((corner) => corner[axis])));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

// Returns the cells that the server found for an answer.
export function cellsOf({ outlines, probabilities }) {
  const roleAt = (place) => (place < outlines.length - probabilities.length ? "matrix" : "candidate");
  return (outlines ?? []).flatMap((outline, place) => (outline ? [{ ...outline, role: roleAt(place) }] : []));
}

// Stretches the `moving` cells to fill a box. Their kin are resized in place, since the solver
// compares the sizes of figures, and so needs cells of one size.
export function stretched(cells, moving, box) {
  const from = boxOf(...moving);
  const scales = sizeOf(box).map((length, axis) => length / sizeOf(from)[axis]);
  return cells.map((cell) => {
    if (!areKin(cell, moving[0])) return cell;
    const [before, after] = (moving.includes(cell) ? [from, box] : [boxOf(cell), boxOf(cell)]).map(middleOf);
    const moved = (corner) => corner.map((value, axis) => after[axis] + (value - before[axis]) * scales[axis]);
    return { ...cell, corners: cell.corners.map(moved) };
  });
}

// Groups cells into rows, picture by picture. On a tilted photo the rows tilt with the cells.
export function rowsOf(cells) {
  const pictures = [...new Set(cells.map((cell) => cell.picture))].sort((one, other) => one - other);
  return pictures.flatMap((picture) => {
    const own = cells.filter((cell) => cell.picture === picture);
    const [[x0, y0], [x1, y1], , [x3, y3]] = own[0].corners;
    const slope = (y1 - y0) / (x1 - x0);
    const across = (cell) => middleOf(boxOf(cell))[0];
    const down = (cell) => middleOf(boxOf(cell))[1] - slope * across(cell);
    const rows = [];
    for (const cell of own.sort((one, other) => down(one) - down(other))) {
      const last = rows.at(-1)?.at(-1);
      if (last && down(cell) - down(last) < Math.hypot(x3 - x0, y3 - y0) / 2) rows.at(-1).push(cell);
      else rows.push([cell]);
    }
    return rows.map((row) => row.sort((one, other) => across(one) - across(other)));
  });
}

export const inOrder = (cells, role) => rowsOf(withRole(cells, role)).flat();

// Says what keeps the cells from being a puzzle, if anything does.
export function flawOf(cells) {
  const [matrix, candidates] = [withRole(cells, "matrix"), withRole(cells, "candidate")];
  const rows = rowsOf(matrix).map((row) => row.length);
  // Among pictures of single cells, the empty one need not be given.
  const isLoose = matrix.some((cell) => cell.picture !== matrix[0].picture);
  if (!matrix.length) return "Mark the matrix.";
  if (!(isLoose ? [3, 4, 5, 6, 8, 9].includes(matrix.length) : MATRICES.includes(rows.join()))) {
    const has = isLoose ? counted(matrix.length, "cell") : `rows of ${rows.join(", ")}`;
    return `The matrix has ${has}. Mark 3 × 3, 2 × 3 or 2 × 2 cells, the empty one too.`;
  }
  if (candidates.length < 2) return "Mark each of the candidates.";
  if (candidates.length > MOST_CANDIDATES) return `Mark at most ${MOST_CANDIDATES} candidates.`;
  return null;
}

// A puzzle's cells, with every earlier state for undo.
export class Marks {
  #past = [];
  #future = [];

  constructor(cells) {
    this.cells = cells;
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  change(cells) {
    this.#past.push(this.cells);
    this.#future = [];
    this.cells = cells;
  }

  undo() {
    this.#step(this.#past, this.#future);
  }

  redo() {
    this.#step(this.#future, this.#past);
  }

  #step(from, to) {
    if (!from.length) return;
    to.push(this.cells);
    this.cells = from.pop();
  }
}
