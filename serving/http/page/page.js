// The page's flow: from files to an answer, or to a problem and the ways on from it.

import { showSolvers } from "./about.js";
import { byId, element } from "./dom.js";
import { closeEditor, forgetBoxes, openEditor, statedGrid } from "./editor.js";
import { listenForFiles, readFiles } from "./files.js";
import { drawOutlines, openPicture, showPictures } from "./pictures.js";
import { isSure, showResult, verdict } from "./result.js";
import { Problem, ask, example } from "./server.js";

const TOOLS = ["cancel", "retry", "adjust", "add", "model-row", "clear"];

// All that is known of the puzzle on the screen. New files make a new one, so nothing carries over.
let puzzle = newPuzzle();
// Aborted by whatever the user does next, so that a late reply never overwrites a newer one.
let turn = new AbortController();

function newPuzzle(files = [], pictures = []) {
  return {
    files,
    pictures,
    isOrdered: false, // Whether the first file is known to be the matrix, and the rest candidates.
    grid: "",
    note: "",
    result: null,
    foundNoGrid: false,
    awaitsCandidates: false,
  };
}

function replacePuzzle(next) {
  puzzle = next;
  byId("model").value = "";
  forgetBoxes();
}

const notice = (text) => element("p", { className: "notice" }, text);
const inPageWords = (text) => text.replaceAll("context panel", "matrix panel").replace("state the grid", "adjust the boxes");
const canDrawOn = ({ pictures }) => [1, 2].includes(pictures.length) && pictures.every(Boolean);

function report({ status = [], problems = [], warnings = [], tools = [] }) {
  byId("status").replaceChildren(...status);
  byId("problems").replaceChildren(
    ...problems.map((text) => element("p", { className: "problem" }, text)),
    ...warnings.map((text) => element("p", { className: "warning" }, `Warning: ${inPageWords(text)}`)),
  );
  for (const id of TOOLS) byId(id).hidden = !tools.includes(id);
  byId("tools").hidden = !tools.length;
  document.body.classList.toggle("waiting", puzzle.awaitsCandidates);
  const wanted = puzzle.awaitsCandidates ? "the candidates" : "a puzzle";
  byId("drop-label").textContent = `Drop, paste or choose ${wanted}`;
  if (status.length || problems.length) byId("news").scrollIntoView({ block: "start" });
}

function toolsForPuzzle() {
  const tools = puzzle.files.length ? ["clear"] : [];
  if (puzzle.files.length && byId("model").length > 2) tools.push("model-row");
  if (canDrawOn(puzzle) && byId("boxes").hidden) tools.push("adjust");
  const isWhole = puzzle.result && isSure(puzzle.result);
  if (canDrawOn(puzzle) && puzzle.files.length === 1 && !isWhole) tools.push("add");
  return tools;
}

// Drops the request in flight and the last answer, and returns the signal for what comes next.
function nextTurn() {
  turn.abort();
  turn = new AbortController();
  puzzle.result = null;
  byId("result").hidden = true;
  closeEditor();
  showPictures(puzzle.pictures);
  return turn.signal;
}

async function attempt(work) {
  const signal = nextTurn();
  report({ status: [notice("Solving…")], tools: ["cancel"] });
  try {
    await work(signal);
  } catch (error) {
    if (!signal.aborted) showProblem(error);
  }
}

function showProblem(error) {
  if (error.kind === "token") return askForToken(error.message);
  let text = error instanceof Problem ? error.message : `The page failed (${error}). Load it again.`;
  const isAboutGrid = error.kind === "refused" && /\b(grid|box)\b/.test(text) && canDrawOn(puzzle);
  if (isAboutGrid) {
    puzzle.foundNoGrid = !puzzle.grid;
    const more = puzzle.files.length === 1 ? " If this is only the matrix, drop or paste the candidates next." : "";
    // The server's advice is to type a grid, which here is drawn.
    text = puzzle.grid
      ? `${text}. Adjust the boxes below, and check the number of candidates.`
      : `${text.replace(/(\bgrid\b[^;]*);.*$/, "$1")}. Mark the matrix and the candidates below.${more}`;
    edit();
  }
  const retry = error.kind === "passing" && puzzle.files.length ? ["retry"] : [];
  report({ problems: [text], tools: [...retry, ...toolsForPuzzle()] });
}

function askForToken(problem) {
  byId("token-form").hidden = false;
  const waiting = puzzle.files.length ? [notice("Enter the token above, and your puzzle will be solved.")] : [];
  report({ status: waiting });
  byId("token-form").querySelector(".problem")?.remove();
  if (problem) byId("token-form").append(element("p", { className: "problem", role: "alert" }, problem));
  byId("token-form").scrollIntoView({ block: "nearest" });
  byId("token").focus();
}

async function loadSolvers(signal) {
  showSolvers((await ask("models", { signal })).models);
  byId("token-form").hidden = true;
}

async function requestAnswer({ files, isOrdered, grid }, signal) {
  const body = new FormData();
  files.forEach((file, index) => {
    const part = index ? "candidates" : "context";
    body.append(isOrdered ? part : "file", file);
  });
  body.append("model", byId("model").value);
  body.append("grid", grid);
  await loadSolvers(signal);
  const result = await ask("score?panels=true", { method: "POST", body, signal });
  signal.throwIfAborted();
  return result;
}

function showAnswer(result) {
  puzzle.result = result;
  document.body.classList.toggle("unsure", !isSure(result));
  showPictures(puzzle.pictures);
  drawOutlines(puzzle.pictures, result, isSure(result));
  showResult(result);
  const notes = [puzzle.note, puzzle.grid && "Read within the boxes that you drew."].filter(Boolean);
  report({ status: [verdict(result), ...notes.map(notice)], warnings: result.warnings, tools: toolsForPuzzle() });
}

const solveAgain = () => attempt(async (signal) => showAnswer(await requestAnswer(puzzle, signal)));

// `getFiles` is given the turn's signal, since an example has to be fetched first.
function take(getFiles, earlier = puzzle) {
  replacePuzzle(newPuzzle());
  attempt(async (signal) => {
    const files = await readFiles(await getFiles(signal));
    const pictures = [];
    for (const file of files) pictures.push(await openPicture(file, signal));
    signal.throwIfAborted();
    const together = newPuzzle([...earlier.files, ...files], [...earlier.pictures, ...pictures]);
    puzzle = earlier.awaitsCandidates ? { ...together, isOrdered: true } : newPuzzle(files, pictures);
    showPictures(puzzle.pictures);
    try {
      showAnswer(await requestAnswer(puzzle, signal));
    } catch (error) {
      // Two pictures in a row that each make no puzzle may be the two halves of one.
      const mayPair = earlier.foundNoGrid && earlier.files.length === 1 && !earlier.awaitsCandidates;
      if (!mayPair || error.kind !== "refused") throw error;
      const result = await requestAnswer(together, signal).catch(() => Promise.reject(error));
      puzzle = { ...together, note: "Read together with the picture that you gave just before." };
      showAnswer(result);
    }
  });
}

function swapPictures() {
  puzzle.files.reverse();
  puzzle.pictures.reverse();
  forgetBoxes();
  showPictures(puzzle.pictures);
}

function edit() {
  const isMatrixSecond = puzzle.result?.outlines?.[0]?.picture === 1;
  const found = puzzle.result;
  if (isMatrixSecond) swapPictures();
  // The old answer goes, since the boxes may no longer be those that gave it.
  nextTurn();
  openEditor(puzzle.pictures, found);
}

function startOver(news = {}) {
  replacePuzzle(newPuzzle());
  nextTurn();
  report(news);
}

const onClick = (id, action) => byId(id).addEventListener("click", action);

listenForFiles(
  (files) => take(() => files),
  (text) => (puzzle.awaitsCandidates ? report({ problems: [text], tools: ["clear"] }) : startOver({ problems: [text] })),
);
for (const button of byId("examples").children) {
  const name = `example-${button.dataset.family}.png`;
  button.addEventListener("click", () => take(async (signal) => [await example(name, signal)], newPuzzle()));
}
onClick("retry", solveAgain);
onClick("clear", () => startOver());
onClick("cancel", () => {
  nextTurn();
  const retry = puzzle.files.length ? ["retry"] : [];
  report({ status: [notice("Cancelled.")], tools: [...retry, ...toolsForPuzzle()] });
});
onClick("adjust", () => {
  edit();
  report({ status: [notice("Fit the two boxes to the matrix and the candidates.")], tools: toolsForPuzzle() });
  document.querySelector(".box").focus({ preventScroll: true });
});
onClick("swap", () => {
  swapPictures();
  openEditor(puzzle.pictures, null);
});
onClick("add", () => {
  nextTurn();
  puzzle.awaitsCandidates = true;
  report({ status: [notice("The picture below is the matrix. Now drop, paste or choose the candidates.")], tools: ["clear"] });
  byId("drop").scrollIntoView({ block: "start" });
  byId("files").focus({ preventScroll: true });
});
byId("model").addEventListener("change", solveAgain);
byId("boxes").addEventListener("submit", (event) => {
  event.preventDefault();
  Object.assign(puzzle, { grid: statedGrid(), isOrdered: puzzle.files.length > 1, foundNoGrid: false });
  solveAgain();
});
byId("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (puzzle.files.length) solveAgain();
  else loadSolvers().then(() => report({ status: [notice("The token is right. Now give a puzzle.")] }), showProblem);
});
loadSolvers().catch(showProblem);
