// Lets the user say where the matrix and the candidates lie, with a box around each.

import { Box } from "./box.js";
import { byId } from "./dom.js";
import { candidatesPerRow } from "./result.js";

const KEYS = "By keyboard: Tab to a box, move it with the arrows, resize it with Shift and the arrows.";

let boxes = [];
let listening = new AbortController();

export function closeEditor() {
  listening.abort();
  for (const box of boxes) box.node.remove();
  byId("sheet").classList.remove("editing");
  byId("boxes").hidden = byId("box-help").hidden = true;
}

export function forgetBoxes() {
  closeEditor();
  boxes = [];
}

// `pictures` is one, or the matrix's and the candidates'. Boxes start from `result`, if any.
export function openEditor(pictures, result) {
  closeEditor();
  if (!boxes.length) boxes = firstBoxes(pictures, result);
  listening = new AbortController();
  for (const picture of pictures) {
    const own = boxes.filter((box) => box.picture === picture);
    picture.frame.append(...own.map((box) => box.node));
    const draw = (event) => {
      const focused = own.find((box) => box.node === document.activeElement);
      (own.find((box) => !box.placed) ?? focused)?.drawFrom(event);
    };
    picture.frame.addEventListener("pointerdown", draw, { signal: listening.signal });
  }
  divide();
  showHelp();
  byId("sheet").classList.add("editing");
  byId("swap").hidden = pictures.length < 2;
  byId("boxes").hidden = byId("box-help").hidden = false;
}

// Returns the boxes in the server's words.
export function statedGrid() {
  const [context, candidates] = boxes.map((box) => box.edges.map(Math.round).join(","));
  const { count, perRow } = candidateLayout();
  const layout = `rows=${Math.ceil(count / perRow)} columns=${perRow} count=${count}`;
  return `context=${context} candidates=${candidates} ${layout} matrix=${byId("matrix").value}`;
}

function firstBoxes(pictures, result) {
  const count = result?.probabilities.length ?? 8;
  byId("matrix").value = (result?.matrix ?? [3, 3]).join(",");
  byId("count").value = count;
  byId("per-row").value = (result && candidatesPerRow(result)) ?? 4;
  const outlines = result?.outlines ?? [];
  const parts = [
    { name: "matrix", picture: pictures[0], found: outlines.slice(0, -count), usual: [0.15, 0.03, 0.85, 0.57] },
    { name: "candidates", picture: pictures.at(-1), found: outlines.slice(-count), usual: [0.03, 0.62, 0.97, 0.97] },
  ];
  return parts.map(({ name, picture, found, usual }) => {
    const { width, height } = picture;
    const corners = found.flatMap((outline) => outline?.corners ?? []);
    const xs = corners.map(([x]) => Math.min(Math.max(x, 0), width));
    const ys = corners.map(([, y]) => Math.min(Math.max(y, 0), height));
    if (corners.length) {
      const around = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
      return new Box(name, picture, around, true, showHelp);
    }
    const shares = pictures.length > 1 ? [0, 0, 1, 1] : usual;
    return new Box(name, picture, shares.map((share, i) => share * (i % 2 ? height : width)), false, showHelp);
  });
}

function candidateLayout() {
  const whole = (id, most) => Math.min(Math.max(Math.round(byId(id).valueAsNumber) || 1, 1), most);
  const count = whole("count", 64);
  return { count, perRow: whole("per-row", count) };
}

function divide() {
  const [rows, columns] = byId("matrix").value.split(",").map(Number);
  const { count, perRow } = candidateLayout();
  boxes[0].divide(rows * columns, columns);
  boxes[1].divide(count, perRow);
}

function showHelp() {
  const next = boxes.find((box) => !box.placed);
  const task = next ? `Drag a box around the ${next.name}.` : "Drag a box or its corners to adjust it.";
  byId("box-help").textContent = `${task} ${KEYS}`;
}

byId("boxes").addEventListener("input", divide);
