// Takes files from a chooser, a drop or a paste, and makes an upload of each.

import { notify } from "./dom.js";

const MOST_MEGABYTES = 64;
const byName = new Intl.Collator("en", { numeric: true }).compare;
const stem = (file) => file.name.replace(/\.[^.]*$/, "");

// An upload is `{ file, bytes, picture }`. It is a copy in memory, so it outlasts the file.
// `picture` is `{ src, width, height }`, in the pixels of the upright picture, or null.
export async function readFiles(files) {
  const uploads = [];
  for (const file of [...files].sort((one, other) => byName(stem(one), stem(other)))) {
    if (file.size >= MOST_MEGABYTES * 2 ** 20) {
      throw new Error(`${file.name} is over ${MOST_MEGABYTES} MB, so nothing was added. Crop it, or scale it down.`);
    }
    const buffer = await file.arrayBuffer().catch(() => {
      throw new Error(`${file.name} could not be read, so nothing was added. Save or copy it again.`);
    });
    const copy = new File([buffer], file.name, { type: file.type });
    uploads.push({ file: copy, bytes: new Uint8Array(buffer), picture: await pictureOf(copy) });
  }
  return uploads;
}

export const isArrays = ({ file }) => /\.npz$/i.test(file.name);

export const isSame = ({ bytes }, other) =>
  bytes.length === other.bytes.length && bytes.every((byte, index) => byte === other.bytes[index]);

async function pictureOf(file) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  await new Promise((resolve) => (image.onload = image.onerror = resolve));
  if (image.naturalWidth) return { src: image.src, width: image.naturalWidth, height: image.naturalHeight };
  URL.revokeObjectURL(image.src);
  return null;
}

export function listenToChooser(input, onFiles) {
  input.addEventListener("change", () => {
    if (input.files.length) onFiles([...input.files]);
    input.value = ""; // So that the same file can be chosen again.
  });
}

export function listenForDropAndPaste(onFiles) {
  // The page's own pictures are no new puzzles.
  document.addEventListener("dragstart", (event) => event.preventDefault());
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
    });
  }
  document.addEventListener("drop", ({ dataTransfer }) => {
    const entries = [...dataTransfer.items].map((item) => item.webkitGetAsEntry());
    const folder = entries.find((entry) => entry?.isDirectory);
    if (folder) notify(`${folder.name} is a folder. Open it, select its pictures, and drop those.`);
    else if (dataTransfer.files.length) onFiles([...dataTransfer.files]);
    else notify("That was text or a link. Save or copy the picture itself, then drop or paste it.");
  });
  document.addEventListener("paste", ({ clipboardData, target }) => {
    if (clipboardData.files.length) onFiles([...clipboardData.files]);
    else if (target.id !== "token") {
      notify("The clipboard holds no picture. Copy the picture itself, or take a screenshot, and paste again.");
    }
  });
}
