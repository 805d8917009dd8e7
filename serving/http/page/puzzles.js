// The visitor's puzzles. New files only ever add to this list, and every other change to it is
// asked for by a button and can be undone. So nothing is lost, and nothing is merged.

import { isArrays, isSame } from "./files.js";

export const puzzles = [];
// What `undoLast` can take back, the newest last.
export const changes = [];
let shown = null;

export const current = () => shown;
export const show = (puzzle) => (shown = puzzle);
export const numberOf = (puzzle) => puzzles.indexOf(puzzle) + 1;
export const namesOf = (puzzle) => puzzle.uploads.map(({ file }) => file.name);
export const hasPictures = (puzzle) => puzzle.uploads.every(({ picture }) => picture);

// Whether the visitor has had a hand in its cells, or in those of a part that it was joined from.
export const isMarked = ({ cells, marks, matrixFiles, parts }) =>
  Boolean(cells || marks?.canUndo || (matrixFiles && parts.some(isMarked)));

// `parts` are the puzzles that it was put together from.
function newPuzzle(uploads, parts = [], matrixFiles = 0) {
  return {
    uploads,
    parts,
    matrixFiles, // How many of the first files are the matrix; 0 if the visitor has not said.
    state: "waiting", // Then "solving", then "idle".
    model: "",
    marks: null, // The cells in the editor.
    cells: null, // The cells that are sent; null while the server is to find them.
    isEditing: false,
    result: null, // The last answer. It stays until there is a newer one.
    answered: null, // The cells that the answer is for.
    problem: null,
  };
}

// Each .npz file is a puzzle. Several pictures count as one until they turn out to be whole puzzles.
export function puzzlesOf(uploads) {
  const single = (upload) => newPuzzle([upload]);
  const pictures = uploads.filter((upload) => !isArrays(upload));
  const together = pictures.length > 1 ? [newPuzzle(pictures, pictures.map(single))] : pictures.map(single);
  return [...together, ...uploads.filter(isArrays).map(single)];
}

// Returns the listed puzzle that has the same files. Among several, their names give the order, so count too.
function twinOf({ uploads }) {
  const matches = (upload, index) =>
    isSame(upload, uploads[index]) && (uploads.length === 1 || upload.file.name === uploads[index].file.name);
  return puzzles.find((other) => other.uploads.length === uploads.length && other.uploads.every(matches));
}

// Shows the first of the new puzzles. One that is listed already is not listed twice.
export function add(uploads) {
  const added = puzzlesOf(uploads);
  for (const puzzle of added) if (!twinOf(puzzle)) puzzles.push(puzzle);
  show(twinOf(added[0]));
}

// Lists the puzzles that an upload has turned out to hold, in its place.
export function split(puzzle, parts) {
  const wasShown = puzzle === shown;
  replace([puzzle], parts.filter((part) => !twinOf(part)));
  if (wasShown) show(twinOf(parts[0]));
}

// Whether the puzzle's pictures could be a matrix, or it is known which of them are.
export const takesCandidates = (puzzle) =>
  !puzzle.uploads.some(isArrays) && (puzzle.matrixFiles > 0 || [1, 3, 4, 5, 6, 8, 9].includes(puzzle.uploads.length));

// Makes one puzzle of a matrix and its candidates, which need not be in the list.
export function join(matrix, candidates) {
  const matrixFiles = matrix.matrixFiles || matrix.uploads.length;
  for (const upload of candidates.uploads) {
    const { name } = upload.file;
    if (!upload.bytes.length) throw new Error(`${name} is empty (0 bytes). Save or copy it again.`);
    if (isArrays(upload)) throw new Error(`${name} is a whole puzzle. Choose pictures of the candidates.`);
    if (matrixFiles === 1 && isSame(upload, matrix.uploads[0])) {
      throw new Error(`${name} is the matrix itself. Choose the pictures of its candidates.`);
    }
  }
  const joined = newPuzzle([...matrix.uploads, ...candidates.uploads], [matrix, candidates], matrixFiles);
  replace([matrix, candidates], [{ ...joined, model: matrix.model }], "adding the candidates");
}

// A puzzle that has been edited since the change stays in the list.
export function undoLast() {
  const { before, after, places } = changes.pop();
  replace(after.filter((puzzle) => !puzzle.marks?.canUndo), []);
  before.forEach((puzzle, index) => puzzles.splice(places[index], 0, puzzle));
  show(before[0]);
}

// Puts puzzles in the place of others. `action` names the change, so that it can be undone.
export function replace(old, after, action) {
  const before = puzzles.filter((puzzle) => old.includes(puzzle));
  const places = before.map((puzzle) => puzzles.indexOf(puzzle));
  if (action) changes.push({ action, before, after, places });
  for (const place of places.toReversed()) puzzles.splice(place, 1);
  puzzles.splice(places[0], 0, ...after.filter((puzzle) => !puzzles.includes(puzzle)));
  if (before.includes(shown)) show(puzzles[places[0]] ?? puzzles.at(-1) ?? null);
}
