// Shows the user's own pictures, and outlines on them what the server found.

import { byId, element, letterOf } from "./dom.js";
import { ask } from "./server.js";

const SVG = "http://www.w3.org/2000/svg";

// Returns `{ frame, width, height }` in the pixels of the upright picture, or null if it is none.
export async function openPicture(file, signal) {
  const image = element("img", { alt: file.name, draggable: false, src: URL.createObjectURL(file) });
  const address = image.src;
  let size;
  try {
    await image.decode();
    size = { width: image.naturalWidth, height: image.naturalHeight };
  } catch {
    // The server reads formats that browsers do not, such as TIFF.
    if (/\.npz$/i.test(file.name)) return null;
    const preview = await ask("preview", { method: "POST", body: file, signal }).catch(() => null);
    if (!preview) return null;
    image.src = preview.url;
    size = { width: preview.width, height: preview.height };
  } finally {
    URL.revokeObjectURL(address);
  }
  const frame = element("div", { className: "picture" }, image);
  frame.style.setProperty("--aspect", size.width / size.height);
  return { frame, ...size };
}

export function showPictures(pictures) {
  const frames = pictures.filter(Boolean).map((picture) => picture.frame);
  for (const frame of frames) frame.replaceChildren(frame.firstChild);
  byId("pictures").replaceChildren(...frames);
  byId("pictures").classList.toggle("many", frames.length > 2);
  byId("sheet-title").textContent = frames.length > 1 ? "Your pictures" : "Your picture";
  byId("sheet").hidden = !frames.length;
}

export function drawOutlines(pictures, result, isSure) {
  const gap = result.panels.context.length;
  result.outlines?.forEach((outline, place) => {
    const picture = outline && pictures[outline.picture];
    if (!picture) return;
    const polygon = document.createElementNS(SVG, "polygon");
    polygon.setAttribute("points", outline.corners.join(" "));
    layerOf(picture).append(polygon);
    if (place === gap) polygon.classList.add("gap");
    if (place <= gap) return;
    const candidate = place - gap - 1;
    const tag = element("span", { className: "tag" }, letterOf(candidate));
    if (candidate === result.answer) {
      for (const node of [polygon, tag]) node.classList.add("answer");
      tag.append(isSure ? " ✓" : " ?");
    }
    const [x, y] = outline.corners.reduce((a, b) => (a[0] + a[1] <= b[0] + b[1] ? a : b));
    tag.style.left = `${(100 * x) / picture.width}%`;
    tag.style.top = `${(100 * y) / picture.height}%`;
    picture.frame.append(tag);
  });
}

function layerOf({ frame, width, height }) {
  if (!frame.querySelector("svg")) {
    const layer = document.createElementNS(SVG, "svg");
    layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
    layer.setAttribute("preserveAspectRatio", "none");
    layer.setAttribute("aria-hidden", "true");
    frame.append(layer);
  }
  return frame.querySelector("svg");
}
