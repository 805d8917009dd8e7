// A box on a picture that can be drawn, moved and resized by mouse, touch or keyboard.

import { element } from "./dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// An arrow key moves an edge by this share of the picture's longer side.
const STEP = 0.005;
// A press that moves fewer screen pixels than this is a tap, and draws nothing.
const LEAST_DRAG = 8;

const within = (value, least, most) => Math.min(Math.max(value, least), most);

export class Box {
  // `edges` are left, top, right and bottom in the picture's pixels. A box that is not
  // `placed` is only a suggestion, and a drag anywhere draws it anew.
  constructor(name, picture, edges, placed, onChange) {
    Object.assign(this, { name, picture, edges, placed, onChange });
    this.node = element("div", { className: `box ${name}`, tabIndex: 0 });
    this.node.setAttribute("role", "application");
    this.node.addEventListener("pointerdown", (event) => this.#grab(event));
    this.node.addEventListener("keydown", (event) => this.#press(event));
    this.#show();
  }

  // Shows the cells that the box is divided into.
  divide(count, perRow) {
    const corners = ["left top", "right top", "left bottom", "right bottom"];
    this.node.style.gridTemplate = `repeat(${Math.ceil(count / perRow)}, 1fr) / repeat(${perRow}, 1fr)`;
    this.node.replaceChildren(
      ...Array.from({ length: count }, () => element("div", { className: "cell" })),
      element("span", { className: "tag" }, this.name),
      ...corners.map((corner) => element("div", { className: `corner ${corner}` })),
    );
  }

  drawFrom(event) {
    const start = this.#pointOf(event);
    this.#follow(event, LEAST_DRAG, (point) => this.#span(start, point));
  }

  #grab(event) {
    event.stopPropagation();
    this.node.focus({ preventScroll: true });
    const [left, top, right, bottom] = this.edges;
    const corner = event.target.classList;
    if (corner.contains("corner")) {
      const opposite = [corner.contains("left") ? right : left, corner.contains("top") ? bottom : top];
      this.#follow(event, 0, (point) => this.#span(opposite, point));
    } else {
      const [startX, startY] = this.#pointOf(event);
      this.#follow(event, 0, ([x, y]) => this.#moveTo(left + x - startX, top + y - startY));
    }
  }

  #press(event) {
    if (event.key === "Enter") document.getElementById("boxes").requestSubmit();
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const { width, height } = this.picture;
    const step = Math.max(1, Math.round(STEP * Math.max(width, height)));
    const [dx, dy] = ARROWS[event.key].map((sign) => sign * step);
    const [left, top, right, bottom] = this.edges;
    if (event.shiftKey) {
      this.#span([left, top], [within(right + dx, left + step, width), within(bottom + dy, top + step, height)]);
    } else {
      this.#moveTo(left + dx, top + dy);
    }
    this.onChange();
  }

  #follow(start, leastDrag, onMove) {
    if (start.button) return;
    start.preventDefault();
    const drag = new AbortController();
    const { frame } = this.picture;
    const move = (event) => {
      const distance = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY);
      if (event.pointerId === start.pointerId && distance >= leastDrag) onMove(this.#pointOf(event));
    };
    const end = () => {
      drag.abort();
      this.onChange();
    };
    frame.setPointerCapture(start.pointerId);
    frame.addEventListener("pointermove", move, { signal: drag.signal });
    for (const type of ["pointerup", "pointercancel"]) frame.addEventListener(type, end, { signal: drag.signal });
  }

  #pointOf({ clientX, clientY }) {
    const { frame, width, height } = this.picture;
    const shown = frame.getBoundingClientRect();
    return [
      within(((clientX - shown.left) / shown.width) * width, 0, width),
      within(((clientY - shown.top) / shown.height) * height, 0, height),
    ];
  }

  #span([x0, y0], [x1, y1]) {
    this.edges = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
    this.placed = true;
    this.#show();
  }

  #moveTo(x, y) {
    const [left, top, right, bottom] = this.edges;
    const [wide, tall] = [right - left, bottom - top];
    const corner = [within(x, 0, this.picture.width - wide), within(y, 0, this.picture.height - tall)];
    this.#span(corner, [corner[0] + wide, corner[1] + tall]);
  }

  #show() {
    const { width, height } = this.picture;
    const [left, top, right, bottom] = this.edges;
    const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
    this.node.style.inset = shares.map((share) => `${100 * share}%`).join(" ");
    this.node.classList.toggle("unplaced", !this.placed);
    const edges = ["left", "top", "right", "bottom"].map((edge, i) => `${edge} ${Math.round(this.edges[i])}`);
    this.node.setAttribute("aria-label", `Box around the ${this.name}: ${edges.join(", ")}`);
  }
}
