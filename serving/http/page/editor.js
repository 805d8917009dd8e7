// Lets the visitor move, resize, add and remove cells, by mouse, touch or keyboard.

import { areKin, boxAround, boxOf, cellIn, flawOf, inOrder, middleOf, sizeOf, stretched, withRole } from "./cells.js";
import { byId, element, onClick } from "./dom.js";
import { drawCells, frameOf, place } from "./pictures.js";
import { counted, letterOf } from "./words.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// An arrow key moves by this share of a cell. The server finds a frame that is half a step off.
const STEP = 1 / 8;
const FINE_STEP = 1 / 80;
// A press that moves fewer screen pixels than this is a click or a tap.
const LEAST_DRAG = 5;
// The smallest cell, in the picture's pixels.
const LEAST_SIDE = 16;
const CORNERS = ["left top", "right top", "left bottom", "right bottom"];

const handles = element("div", { className: "handles" }, ...CORNERS.map((x) => element("div", { className: `corner ${x}` })));
const within = (value, least, most) => Math.max(Math.min(value, most), least);

let puzzle = null;
let picked = -1; // The index of a cell.
let dragged = null; // The cells as they are during a drag, which is one step of undo.
let nodes = [];
let onChange = null;

const cells = () => dragged ?? puzzle.marks.cells;
const pictureOf = (cell) => puzzle.uploads[cell.picture].picture;

// The cells that an action is on: the picked one, or all of its kin.
function moving(among = cells()) {
  const cell = among[picked];
  return among.filter((x) => cell && (byId("together").checked ? areKin(x, cell) : x === cell));
}

// Shows the editor for a puzzle, or for none.
export function showEditor(next) {
  if (next !== puzzle) [puzzle, picked, dragged, byId("together").checked] = [next, -1, null, false];
  byId("sheet").classList.toggle("editing", Boolean(puzzle));
  if (!puzzle) return handles.remove();
  const [matrix, candidates] = [inOrder(cells(), "matrix"), inOrder(cells(), "candidate")];
  const [cell, group] = [cells()[picked], moving()];
  nodes = drawCells(puzzle.uploads, cells());
  cells().forEach((x, index) => {
    const isGap = x === matrix[puzzle.result?.gap] && matrix.length === puzzle.result.panels.context.length + 1;
    const tag = x.role === "matrix" ? String(matrix.indexOf(x) + 1) : letterOf(candidates.indexOf(x));
    const node = Object.assign(nodes[index], { tabIndex: 0, role: "application" });
    node.ariaLabel = isGap ? "The empty cell" : `${x.role === "matrix" ? "Matrix cell" : "Candidate"} ${tag}`;
    (node.firstChild ?? node.appendChild(element("span"))).textContent = isGap ? "empty" : tag;
    node.classList.toggle("picked", x === cell);
    node.classList.toggle("moves", group.includes(x));
  });
  const frame = cell && frameOf(puzzle.uploads[cell.picture]);
  if (!cell) handles.remove();
  else if (handles.parentNode !== frame) frame.append(handles);
  if (cell) place(handles, boxOf(...group), pictureOf(cell));
  showControls(cell, matrix, candidates);
}

function showControls(cell, matrix, candidates) {
  const flaw = flawOf(cells());
  const tally = `${counted(matrix.length, "matrix cell")} and ${counted(candidates.length, "candidate")}.`;
  const stale = puzzle.result && cells() !== puzzle.answered ? " Solve again to use them." : "";
  byId("tally").textContent = flaw ?? tally + stale;
  byId("blocks").hidden = matrix.length > 0;
  byId("swap").hidden = puzzle.uploads.length < 2;
  // A button that is disabled outright would lose the focus.
  const usable = { solve: !flaw, "remove-cell": cell, "change-role": cell, undo: puzzle.marks.canUndo, redo: puzzle.marks.canRedo };
  for (const [id, isUsable] of Object.entries(usable)) byId(id).ariaDisabled = !isUsable;
}

function commit(next, pick = picked) {
  puzzle.marks.change(next);
  refresh(pick);
}

// The focus follows the picked cell.
function refresh(pick) {
  const wasOnCell = nodes.includes(document.activeElement);
  picked = Math.min(pick, cells().length - 1);
  onChange();
  if (wasOnCell) (nodes[picked] ?? byId("add-candidate")).focus({ preventScroll: true });
}

function movedBy(start, shift) {
  const group = moving(start);
  const { width, height } = pictureOf(group[0]);
  const [size, middle] = [sizeOf(boxOf(...group)), middleOf(boxOf(...group))];
  const inside = [width, height].map((most, axis) => within(middle[axis] + shift[axis], size[axis] / 2, most - size[axis] / 2));
  return stretched(start, group, boxAround(inside, size));
}

// `edges` are the indices, in a box, of the two edges that move.
function resizedBy(start, edges, shift) {
  const group = moving(start);
  const { width, height } = pictureOf(group[0]);
  const box = boxOf(...group);
  const least = sizeOf(box).map((length, axis) => (LEAST_SIDE * length) / sizeOf(boxOf(group[0]))[axis]);
  edges.forEach((edge, axis) => {
    const limits = edge < 2 ? [0, box[edge + 2] - least[axis]] : [box[edge - 2] + least[axis], [width, height][axis]];
    box[edge] = within(box[edge] + shift[axis], ...limits);
  });
  return stretched(start, group, box);
}

// Adds a cell of its kin's size, at a point, or else where their row goes on.
function addCell(role, picture = cells()[picked].picture, point = null) {
  const { width, height } = puzzle.uploads[picture].picture;
  const here = cells().filter((cell) => cell.picture === picture);
  const kin = inOrder(here, role).map((cell) => boxOf(cell));
  const like = kin.at(-1) ?? (here.length && boxOf(here[0]));
  const size = like ? sizeOf(like) : Array(2).fill(Math.max(Math.min(width, height) / 4, LEAST_SIDE));
  const wanted = point ?? nextPlace(kin, size, width) ?? [size[0] * 0.6, (here.length ? boxOf(...here)[3] : 0) + size[1] * 0.8];
  const middle = [width, height].map((most, axis) => within(wanted[axis], size[axis] / 2, most - size[axis] / 2));
  byId("together").checked = false;
  commit([...cells(), cellIn(boxAround(middle, size), picture, role)], cells().length);
}

function nextPlace(boxes, size, width) {
  if (!boxes.length) return null;
  const [first, second] = boxes.map(middleOf);
  const [x, y] = middleOf(boxes.at(-1));
  const stride = second && second[0] - first[0] > size[0] / 2 ? second[0] - first[0] : 1.1 * size[0];
  return x + stride + size[0] / 3 < width ? [x + stride, y] : [first[0], y + size[1] + stride - size[0]];
}

// Lays a whole matrix at the top of the first picture, to be dragged into place as one.
function addMatrix(rows, columns) {
  const { width, height } = puzzle.uploads[0].picture;
  const side = Math.min((0.7 * width) / columns, (0.55 * height) / rows);
  const matrix = Array.from({ length: rows * columns }, (_, index) => {
    const middle = [width / 2 + ((index % columns) - (columns - 1) / 2) * side, (Math.floor(index / columns) + 0.6) * side];
    return cellIn(boxAround(middle, [side, side]), 0, "matrix");
  });
  byId("together").checked = true;
  commit([...cells(), ...matrix], cells().length + columns + 1);
  nodes[picked].focus();
}

function removeCells() {
  if (picked >= 0) commit(cells().filter((cell) => !moving().includes(cell)));
}

function changeRoles(chosen) {
  const changed = (cell) => ({ ...cell, role: cell.role === "matrix" ? "candidate" : "matrix" });
  if (chosen.length) commit(cells().map((cell) => (chosen.includes(cell) ? changed(cell) : cell)));
}

function step(way) {
  puzzle.marks[way]();
  refresh(picked);
}

// A finger that lands anywhere but on the picked cell or its corners may be scrolling, so only its tap counts.
function press(down) {
  const picture = puzzle?.uploads.findIndex((upload) => frameOf(upload).contains(down.target));
  if (!(picture >= 0) || down.button || !down.isPrimary) return;
  const frame = frameOf(puzzle.uploads[picture]);
  const pointOf = ({ clientX, clientY }) => {
    const { left, top, width } = frame.getBoundingClientRect();
    return [clientX - left, clientY - top].map((length) => (length * puzzle.uploads[picture].picture.width) / width);
  };
  const [start, origin, corner] = [cells(), pointOf(down), down.target.closest(".corner")?.classList];
  const index = nodes.indexOf(down.target.closest(".cell"));
  const mayDrag = corner || (index >= 0 && (index === picked || down.pointerType === "mouse"));
  const gesture = new AbortController();
  const listen = (type, action) =>
    document.addEventListener(type, (event) => event.pointerId === down.pointerId && action(event), { signal: gesture.signal });
  let hasMoved = false;
  listen("pointermove", (event) => {
    hasMoved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) >= LEAST_DRAG;
    if (!hasMoved || !mayDrag || puzzle?.marks.cells !== start) return;
    const shift = pointOf(event).map((value, axis) => value - origin[axis]);
    const edges = corner && [corner.contains("left") ? 0 : 2, corner.contains("top") ? 1 : 3];
    dragged = corner ? resizedBy(start, edges, shift) : movedBy(start, shift);
    showEditor(puzzle);
  });
  for (const type of ["pointerup", "pointercancel"]) {
    listen(type, () => {
      gesture.abort();
      const next = dragged;
      dragged = null;
      if (type === "pointercancel" || puzzle?.marks.cells !== start) return onChange();
      if (next) commit(next);
      else if (!hasMoved && !corner && index < 0) addCell(wantedRole(), picture, origin);
      else if (!hasMoved && index >= 0) refresh(index);
      if (next || !hasMoved) nodes[picked]?.focus({ preventScroll: true });
    });
  }
  if (mayDrag && !corner) refresh(index);
}

const wantedRole = () => ([4, 6, 9].includes(withRole(cells(), "matrix").length) ? "candidate" : "matrix");

function onKey(event) {
  if (!puzzle || event.target.matches("select, [type=password]")) return;
  const { key, shiftKey, altKey } = event;
  const withControl = event.ctrlKey || event.metaKey;
  const cell = nodes.includes(event.target) && !withControl && cells()[picked];
  if (key === "Escape") byId("close").click();
  else if (withControl && /^[zy]$/i.test(key)) step(shiftKey || key === "y" ? "redo" : "undo");
  else if (!cell) return;
  else if (key === "Enter") byId("solve").click();
  else if (key === "Delete" || key === "Backspace") removeCells();
  else if (key === "+" || key === "Insert") addCell(wantedRole());
  else if (key in ARROWS) {
    const shift = sizeOf(boxOf(cell)).map((length, axis) => ARROWS[key][axis] * length * (altKey ? FINE_STEP : STEP));
    commit(shiftKey ? resizedBy(cells(), [2, 3], shift) : movedBy(cells(), shift));
    nodes[picked].scrollIntoView({ block: "nearest" });
  } else return;
  event.preventDefault();
}

// `changed` must lead to `showEditor`.
export function startEditor(changed) {
  onChange = changed;
  byId("pictures").addEventListener("pointerdown", press);
  // A press focuses the nearest cell or nothing, and `press` knows better.
  byId("pictures").addEventListener("mousedown", (event) => puzzle && event.preventDefault());
  byId("pictures").addEventListener("focusin", ({ target }) => {
    if (nodes.includes(target) && target !== nodes[picked]) refresh(nodes.indexOf(target));
  });
  document.addEventListener("keydown", onKey);
  for (const button of byId("blocks").children) {
    button.addEventListener("click", () => addMatrix(...button.value.split(",").map(Number)));
  }
  for (const [id, role] of [["add-candidate", "candidate"], ["add-cell", "matrix"]]) {
    onClick(id, () => {
      addCell(role, withRole(cells(), role).at(-1)?.picture ?? (role === "matrix" ? 0 : puzzle.uploads.length - 1));
      nodes[picked].focus();
    });
  }
  onClick("remove-cell", removeCells);
  onClick("change-role", () => changeRoles(moving()));
  onClick("swap", () => changeRoles(cells()));
  onClick("undo", () => step("undo"));
  onClick("redo", () => step("redo"));
  onClick("together", changed);
}
