// Says what the served solvers can solve, from their own cards.

import { byId, element, fill } from "./dom.js";
import { percent } from "./words.js";

const FAMILIES = {
  mixed: "drawings in any style, such as those of a paper-and-pencil test",
  raven: "RAVEN puzzles, in which grey shapes change along the rows",
  pgm: "PGM-like puzzles (Procedurally Generated Matrices), with shapes over lines",
};
const MATRICES = [[2, 2], [2, 3], [3, 3]];

const named = (shape) => shape.join("\u00a0×\u00a0");
const shapesOf = (solver) => solver.matrices.map(named);

function described(solver) {
  const family = solver.generated ? FAMILIES[solver.family] : null;
  const isVariant = solver.regime && solver.regime !== "neutral";
  let kind = family ?? "puzzles like those that it was trained on";
  if (family && isVariant) kind = `the same kind as ${solver.family}, but tested on what its training left out`;
  const count = solver.candidates ? `, with ${solver.candidates} candidates` : "";
  let record = "Its accuracy is not recorded.";
  if (solver.test_accuracy !== null) {
    const tested = solver.test_count ? `${solver.test_count.toLocaleString("en")} ` : "its ";
    const origin = solver.generated ? "generated test puzzles" : "test puzzles";
    record = `Right on ${percent(solver.test_accuracy)} of ${tested}${origin}.`;
  }
  const text = `: ${kind}; ${shapesOf(solver).join(", ")}${count}. ${record}`;
  return element("li", {}, element("b", {}, solver.name), text);
}

function limits(solvers) {
  if (!solvers.length) return ["No solver is loaded yet. Load the page again once there is one."];
  const taken = solvers.flatMap(shapesOf);
  const missing = MATRICES.map(named).filter((shape) => !taken.includes(shape));
  if (solvers.some((solver) => solver.family === "mixed")) {
    return [
      element("b", {}, "Your own puzzles may be harder than generated ones."),
      " Expect some wrong answers there, and heed the warnings.",
    ];
  }
  return [
    element("b", {}, "A solver knows only its own kind of puzzle."),
    " On others, such as those of a book or an IQ test, expect a guess.",
    missing.length ? ` None here takes ${missing.join(" or ")} matrices.` : "",
  ];
}

export function showSolvers(solvers) {
  byId("solvers").replaceChildren(...solvers.map(described));
  byId("limits").replaceChildren(...limits(solvers));
  byId("about").hidden = false;
  for (const button of byId("examples").children) {
    const solver = solvers.find(({ family }) => family === button.dataset.family);
    button.hidden = !solver;
    // A picture goes to a specialist only if it is asked for.
    button.value = solver && solver.family !== "mixed" ? solver.name : "";
  }
  fill(byId("model"), [new Option("automatic", ""), ...solvers.map(({ name }) => new Option(name, name))]);
}
