// What each control does. It changes a puzzle or the list of them, and then calls `update`.

import { flawOf } from "./cells.js";
import { byId, notify, onClick } from "./dom.js";
import { startEditor } from "./editor.js";
import { listenForDropAndPaste, listenToChooser, readFiles } from "./files.js";
import { add, current, isMarked, join, numberOf, puzzles, puzzlesOf, replace, show, undoLast } from "./puzzles.js";
import { Problem, example } from "./server.js";
import { loadSolvers, workOn } from "./solving.js";
import { draw, matrixBefore } from "./view.js";

// Files are taken in the order in which they were given, however long each takes to read.
let intake = Promise.resolve();

function update() {
  const locked = puzzles.find(({ state, problem }) => state === "idle" && problem?.kind === "token");
  draw();
  if (locked && byId("token-form").hidden) askForToken(locked.problem);
  workOn(update);
}

// Does what the visitor asked for, and brings the puzzle into view.
function act(change) {
  notify();
  try {
    change();
  } catch (error) {
    return notify(error.message);
  }
  update();
  byId("title").focus({ preventScroll: true });
  byId("work").scrollIntoView();
  byId("puzzles").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

function take(files, use = add) {
  intake = intake
    .then(() => readFiles(files))
    .then((uploads) => act(() => use(uploads)), (error) => notify(error.message));
}

function retry(...kinds) {
  for (const puzzle of puzzles) if (puzzle.state === "idle" && kinds.includes(puzzle.problem?.kind)) puzzle.state = "waiting";
}

function askForToken({ message }) {
  byId("token-form").hidden = false;
  byId("token-problem").textContent = message;
  byId("token").focus();
}

async function connect() {
  try {
    await loadSolvers();
  } catch (error) {
    return error.kind === "token" ? askForToken(error) : notify(error.message);
  }
  notify();
  if (!byId("token-form").hidden) byId(current() ? "title" : "files").focus();
  byId("token-form").hidden = true;
  retry("token", "passing");
  update();
}

listenForDropAndPaste(take);
listenToChooser(byId("files"), take);
listenToChooser(byId("more"), (files) => {
  const matrix = current();
  take(files, (uploads) => {
    const [candidates, ...others] = puzzlesOf(uploads);
    join(matrix, others.at(-1) ?? candidates);
  });
});
for (const button of byId("examples").children) {
  const name = `example-${button.dataset.family}.png`;
  const use = (uploads) => {
    add(uploads);
    current().model = button.value;
  };
  button.addEventListener("click", () => example(name).then((file) => take([file], use), (error) => notify(error.message)));
}

byId("puzzles").addEventListener("click", ({ target }) => {
  show(puzzles[target.closest("button")?.value] ?? current());
  update();
});
onClick("restore", () => act(undoLast));
onClick("remove", () => act(() => replace([current()], [], `removing puzzle ${numberOf(current())}`)));
onClick("separate", () => act(() => replace([current()], current().parts, "separating")));
onClick("join", () => act(() => join(matrixBefore(current()), current())));
onClick("add", () => byId("more").click());
onClick("dismiss", () => {
  notify();
  byId(current() ? "title" : "files").focus({ preventScroll: true });
});
onClick("retry", () =>
  act(() => {
    current().state = "waiting";
    retry("passing");
  }),
);
onClick("stop", () => {
  const problem = new Problem("You stopped this.", "passing");
  for (const puzzle of puzzles) if (puzzle.state !== "idle") Object.assign(puzzle, { state: "idle", problem });
  update();
});
byId("model").addEventListener("change", ({ target }) => {
  Object.assign(current(), { model: target.value, state: "waiting" });
  update();
});

startEditor(update);
onClick("edit", () => {
  current().isEditing = true;
  update();
  byId("sheet-title").focus({ preventScroll: true });
  byId("sheet").scrollIntoView();
});
onClick("close", () => {
  current().isEditing = false;
  update();
  byId("edit").focus();
});
onClick("solve", () => {
  const { cells } = current().marks;
  if (!flawOf(cells)) act(() => Object.assign(current(), { cells, isEditing: false, state: "waiting" }));
});

byId("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  connect();
});
addEventListener("online", connect);
addEventListener("beforeunload", (event) => puzzles.some(isMarked) && event.preventDefault());
connect();
