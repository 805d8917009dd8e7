// Solves the waiting puzzles in turn. A reply or a failure changes only the puzzle that it is for.

import { showSolvers } from "./about.js";
import { Marks, cellIn, cellsOf, flawOf, inOrder, withRole } from "./cells.js";
import { isArrays } from "./files.js";
import { current, hasPictures, isMarked, namesOf, puzzles, puzzlesOf, split } from "./puzzles.js";
import { Problem, ask } from "./server.js";
import { sentence, withoutSource } from "./words.js";

// Pictures that were given together are separate puzzles if so many, or half, are whole ones.
const LEAST_WHOLE = 2;

let running = null;

export async function loadSolvers(signal) {
  const { models } = await ask("models", "models", { signal });
  showSolvers(models.filter(({ kind }) => kind === "puzzle"));
}

// Call it after any change of state. It calls `onChange` whenever it has news.
export async function workOn(onChange) {
  if (running) {
    const { puzzle, stop } = running;
    if (puzzle.state === "solving" && !puzzles.includes(puzzle)) puzzle.state = "waiting";
    if (puzzle.state !== "solving") stop.abort();
    return;
  }
  const puzzle = [current(), ...puzzles].find((x) => x?.state === "waiting");
  if (!puzzle) return;
  running = { puzzle, stop: new AbortController() };
  const { signal } = running.stop;
  Object.assign(puzzle, { state: "solving", problem: null });
  onChange();
  const problem = await solve(puzzle, signal).then(() => null, (error) => explained(puzzle, error, signal));
  if (!signal.aborted) Object.assign(puzzle, { state: "idle", problem });
  running = null;
  onChange();
}

async function solve(puzzle, signal) {
  await loadSolvers(signal); // A missing token or server shows before a long upload.
  // The server shows formats that browsers do not, such as TIFF. If it cannot, `score` says why.
  for (const upload of puzzle.uploads) if (!upload.picture) await preview(upload, signal);
  const isNew = !puzzle.marks;
  if (isNew && !puzzle.matrixFiles && puzzle.parts.length) return sortOut(puzzle, signal);
  if (isNew && isMarked(puzzle) && hasPictures(puzzle)) {
    puzzle.marks = new Marks(await startingCells(puzzle, signal));
    const flaw = flawOf(puzzle.marks.cells);
    if (flaw) {
      puzzle.isEditing = true;
      throw new Problem(flaw, "cells");
    }
    puzzle.cells = puzzle.marks.cells;
  }
  await score(puzzle, signal);
}

async function score(puzzle, signal) {
  const { uploads, matrixFiles, model, cells } = puzzle;
  const body = new FormData();
  uploads.forEach(({ file }, index) => {
    body.append(matrixFiles ? (index < matrixFiles ? "context" : "candidates") : "file", file);
  });
  body.append("model", model);
  if (cells) body.append("cells", JSON.stringify({ context: inOrder(cells, "matrix"), candidates: inOrder(cells, "candidate") }));
  const result = await ask("score?panels=true", "panels", { method: "POST", body, signal });
  signal.throwIfAborted();
  if (!puzzle.result && !isMarked(puzzle)) {
    puzzle.marks = new Marks(cellsOf(result));
    puzzle.answered = puzzle.marks.cells;
  }
  Object.assign(puzzle, { result, answered: cells ?? puzzle.answered });
}

// Finds out whether pictures that came together are one puzzle or several, by trying each alone first.
async function sortOut(puzzle, signal) {
  const { parts, uploads } = puzzle;
  const whole = [];
  for (const part of parts) {
    try {
      await score(part, signal);
      part.state = "idle";
    } catch (error) {
      if (error.kind === "unread") continue;
      if (!["refused", "large"].includes(error.kind)) throw error;
    }
    if (whole.push(part) >= Math.min(LEAST_WHOLE, parts.length / 2)) return split(puzzle, parts);
  }
  try {
    await score(puzzle, signal);
  } catch (error) {
    if (error.kind !== "unread" || !whole.length) throw error;
    split(puzzle, [...whole, ...puzzlesOf(uploads.filter((upload) => upload !== whole[0].uploads[0]))]);
  }
}

// Gives an upload its picture, and what was `found` in it. Returns whether the server can read it.
async function preview(upload, signal) {
  if (isArrays(upload)) return false;
  if (upload.found) return true;
  try {
    const { url, width, height, cells } = await ask("preview?cells=true", "cells", { method: "POST", body: upload.file, signal });
    upload.picture ??= { src: url, width, height };
    upload.found = cells;
    return true;
  } catch (error) {
    if (error.kind === "refused") return false;
    throw error;
  }
}

// Returns what the visitor has marked in the puzzle's parts, and else what can be found.
async function startingCells({ uploads, parts, matrixFiles }, signal) {
  // With many pictures and no word from the visitor, the usual matrix for that number comes first.
  const inMatrix = matrixFiles || (uploads.length > 13 ? 8 : uploads.length > 2 ? 3 : 0);
  const cells = [];
  for (const [picture, upload] of uploads.entries()) {
    const part = parts.find((x) => x.marks && isMarked(x) && x.uploads.includes(upload));
    const role = picture < inMatrix ? "matrix" : "candidate";
    const isAlone = !inMatrix || (role === "matrix" ? inMatrix : uploads.length - inMatrix) === 1;
    let own = [cellIn([0, 0, upload.picture.width, upload.picture.height], picture, role)];
    if (part && matrixFiles) {
      own = part.marks.cells.filter((cell) => part.uploads[cell.picture] === upload);
    } else if (isAlone && (await preview(upload, signal))) {
      const { context, candidates } = upload.found;
      own = [...context.map((x) => ({ ...x, role: "matrix" })), ...candidates.map((x) => ({ ...x, role: "candidate" }))];
    }
    cells.push(...own.map((cell) => ({ ...cell, picture })));
  }
  return cells;
}

// Returns the problem in a visitor's words. Where marking the cells would help, it opens the editor.
async function explained(puzzle, error, signal) {
  if (!(error instanceof Problem)) return new Problem(`The page failed (${error}). Try again.`, "passing");
  if (!["unread", "refused"].includes(error.kind)) return error;
  const message = withoutSource(error.message, namesOf(puzzle));
  try {
    let canMark = error.kind === "unread" && !puzzle.cells;
    for (const upload of puzzle.uploads) canMark &&= await preview(upload, signal);
    if (!canMark) return new Problem(sentence(message), error.kind);
    puzzle.marks ??= new Marks(await startingCells(puzzle, signal));
  } catch (failure) {
    return failure;
  }
  puzzle.isEditing = true;
  return new Problem(whatWasFound(puzzle, message), "cells");
}

function whatWasFound({ uploads, marks }, message) {
  // Among many pictures one is at fault, and the server knows which. Its remedy is for programs.
  if (uploads.length > 2) return `${sentence(message.split("; ")[0])} Check below which picture is what, then solve.`;
  const [matrix, candidates] = ["matrix", "candidate"].map((role) => withRole(marks.cells, role).length);
  if (matrix && candidates) return "The layout of this puzzle is unclear. Check the cells below, then solve.";
  if (matrix) return "A matrix was found, but no candidates. Add their pictures, or mark them below.";
  if (candidates) return "Some cells were found, but no matrix with an empty cell. Mark it below.";
  return "No matrix with an empty cell was found. Mark the cells below, or give a picture of one puzzle.";
}
