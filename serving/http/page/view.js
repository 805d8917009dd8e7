// Draws the page from the list of puzzles. It changes none of them.

import { byId, element, fill, keepChildren } from "./dom.js";
import { showEditor } from "./editor.js";
import { isArrays } from "./files.js";
import { drawOutlines, showPictures } from "./pictures.js";
import { changes, current, hasPictures, namesOf, numberOf, puzzles, takesCandidates } from "./puzzles.js";
import { isSure, showResult, verdict } from "./result.js";
import { letterOf, sentence } from "./words.js";

const paragraph = (className, text) => element("p", { className }, text);
const isSettled = ({ result }) => Boolean(result) && isSure(result);

// The puzzle whose candidates this one's pictures could be.
export function matrixBefore(puzzle) {
  const before = puzzles[puzzles.indexOf(puzzle) - 1];
  const mayBeCandidates = !isSettled(puzzle) && !puzzle.matrixFiles && !puzzle.uploads.some(isArrays);
  return before && mayBeCandidates && takesCandidates(before) && (before.matrixFiles || !isSettled(before)) ? before : null;
}

function summary({ state, problem, result }) {
  if (state !== "idle") return state === "solving" ? "Solving…" : "Waiting";
  if (result) return `${isSure(result) ? "Answer" : "Guess"} ${letterOf(result.answer)}`;
  return problem?.kind === "cells" ? "Needs you" : "Not solved";
}

function showList() {
  byId("shelf").hidden = puzzles.length < 2 && !changes.length;
  byId("restore").hidden = !changes.length;
  byId("restore").textContent = `Undo ${changes.at(-1)?.action}`;
  const item = (value) => element("li", {}, element("button", { type: "button", value }));
  keepChildren(byId("puzzles"), puzzles.length, item).forEach(({ firstChild: button }, index) => {
    const puzzle = puzzles[index];
    const src = puzzle.uploads[0].picture?.src ?? puzzle.result?.panels.context[0];
    const label = element("span", {}, `${index + 1}. ${summary(puzzle)}`);
    fill(button, src ? [element("img", { src, alt: "" }), label] : [label]);
    Object.assign(button, { title: namesOf(puzzle)[0], ariaCurrent: puzzle === current() });
  });
}

function showNews(puzzle) {
  const { state, result, problem, marks, answered, isEditing } = puzzle;
  const status = result ? [verdict(result, namesOf(puzzle))] : [];
  if (state !== "idle") status.push(paragraph("note", state === "solving" ? "Solving…" : "Waiting for its turn."));
  else if (problem?.kind === "token") status.push(paragraph("note", "Enter the token above, and this will be solved."));
  // While the editor is open it says so itself, since a new line here would shift the picture.
  else if (result && !isEditing && marks.cells !== answered) status.push(paragraph("note", "This answer is from before you changed the cells."));
  fill(byId("status"), status);
  const problems = state === "idle" && problem && problem.kind !== "token" ? [paragraph("problem", problem.message)] : [];
  const warnings = (result?.warnings ?? []).map((text) => paragraph("warning", sentence(text)));
  fill(byId("problems"), [...problems, ...warnings]);
}

function showTools(puzzle) {
  const { state, problem, parts, marks, matrixFiles, isEditing } = puzzle;
  const before = matrixBefore(puzzle);
  const offered = {
    stop: state !== "idle",
    retry: state === "idle" && ["passing", "large", "refused"].includes(problem?.kind),
    join: before,
    add: takesCandidates(puzzle) && (matrixFiles || !isSettled(puzzle)),
    separate: parts.length,
    edit: marks && hasPictures(puzzle) && !isEditing,
    "model-row": byId("model").length > 2 || puzzle.model,
  };
  for (const [id, isOffered] of Object.entries(offered)) byId(id).hidden = !isOffered;
  byId("join").textContent = `These are the candidates of puzzle ${numberOf(before)}`;
  const first = puzzle.result ? "This is only the matrix: add candidates" : "Add pictures of the candidates";
  byId("add").textContent = matrixFiles ? "Add more candidates" : first;
  if (byId("model").value !== puzzle.model) byId("model").value = puzzle.model;
}

export function draw() {
  const puzzle = current();
  const focused = document.activeElement;
  showList();
  byId("puzzle").hidden = !puzzle;
  if (puzzle) {
    const [first, ...others] = namesOf(puzzle);
    const more = others.length > 1 ? ` and ${others.length} more pictures` : others.map((name) => ` and ${name}`).join();
    byId("title").textContent = `Puzzle ${numberOf(puzzle)}: ${first}${more}`;
    byId("puzzle").classList.toggle("unsure", !isSettled(puzzle));
    showNews(puzzle);
    showTools(puzzle);
    showResult(puzzle.result);
    showPictures(puzzle);
    if (!puzzle.isEditing) drawOutlines(puzzle);
  }
  showEditor(puzzle?.isEditing ? puzzle : null);
  // A control that has gone passes the focus on, so that Tab does not start from the top.
  if (focused !== document.body && !focused.getClientRects().length) {
    byId(puzzle ? "title" : "files").focus({ preventScroll: true });
  }
}
