// Shows the visitor's own pictures, with a layer on each for the cells.

import { boxOf, cellsOf, withRole } from "./cells.js";
import { byId, element, keepChildren } from "./dom.js";

const frames = new WeakMap();

// Returns the element that holds an upload's picture, its cells and the editor's handles.
export function frameOf({ file, picture }) {
  if (!frames.has(picture)) {
    const image = element("img", { src: picture.src, alt: file.name, width: picture.width });
    const frame = element("div", { className: "picture" }, image, element("div", { className: "cells" }));
    frame.style.setProperty("--aspect", picture.width / picture.height);
    image.style.aspectRatio = picture.width / picture.height;
    frames.set(picture, frame);
  }
  return frames.get(picture);
}

export function place(node, [left, top, right, bottom], { width, height }) {
  const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
  node.style.inset = shares.map((share) => `${100 * share}%`).join(" ");
}

// Draws the cells, and returns their elements in the same order.
export function drawCells(uploads, cells) {
  const nodes = [];
  uploads.forEach((upload, picture) => {
    if (!upload.picture) return;
    const own = cells.filter((cell) => cell.picture === picture);
    keepChildren(frameOf(upload).querySelector(".cells"), own.length, () => element("div")).forEach((node, index) => {
      node.className = `cell ${own[index].role}`;
      place(node, boxOf(own[index]), upload.picture);
      nodes[cells.indexOf(own[index])] = node;
    });
  });
  return nodes;
}

export function showPictures({ uploads }) {
  const shown = uploads.filter(({ picture }) => picture);
  const wanted = shown.map(frameOf);
  const there = [...byId("pictures").children];
  if (there.length !== wanted.length || there.some((frame, index) => frame !== wanted[index])) {
    byId("pictures").replaceChildren(...wanted);
  }
  const narrowest = Math.min(...shown.map(({ picture }) => picture.width));
  shown.forEach(({ picture }, index) => wanted[index].classList.toggle("large", picture.width > 2 * narrowest));
  byId("pictures").classList.toggle("many", shown.length > 2);
  byId("sheet-title").textContent = shown.length > 1 ? "Your pictures" : "Your picture";
  byId("sheet").hidden = !shown.length;
}

// Outlines what the answer was read from.
export function drawOutlines({ uploads, result }) {
  drawCells(uploads, []); // The editor's elements have labels, and take the focus.
  if (!result?.outlines) return;
  const cells = cellsOf(result);
  const nodes = drawCells(uploads, cells);
  const first = withRole(cells, "matrix").length;
  if (first > result.panels.context.length) nodes[result.gap]?.classList.add("gap");
  nodes[first + result.answer]?.classList.add("answer");
}
