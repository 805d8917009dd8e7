// Takes files from the chooser, a drop or a paste.

import { byId } from "./dom.js";
import { Problem } from "./server.js";

const MOST_MEGABYTES = 64;

// Returns copies in memory, so that a later failure to send them is never the files' fault.
export async function readFiles(files) {
  const megabytes = files.reduce((sum, file) => sum + file.size, 0) / 2 ** 20;
  if (megabytes >= MOST_MEGABYTES) {
    const size = `That is ${Math.ceil(megabytes)} MB, and the server takes under ${MOST_MEGABYTES}.`;
    throw new Problem(`${size} Crop the picture, or scale it down.`);
  }
  const copies = [];
  for (const file of files) {
    const bytes = await file.arrayBuffer().catch(() => {
      throw new Problem(`${file.name} could not be read. If it is a folder, choose the pictures in it.`);
    });
    if (!bytes.byteLength) throw new Problem(`${file.name} is empty (0 bytes). Save or copy it again.`);
    copies.push(new File([bytes], file.name, { type: file.type }));
  }
  return copies;
}

export function listenForFiles(onFiles, onProblem) {
  byId("files").addEventListener("change", ({ target }) => {
    if (target.files.length) onFiles([...target.files]);
    target.value = ""; // So that the same file can be chosen again.
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
    });
  }
  document.addEventListener("drop", ({ dataTransfer }) => {
    const entries = [...dataTransfer.items].map((item) => item.webkitGetAsEntry());
    const folder = entries.find((entry) => entry?.isDirectory);
    if (folder) onProblem(`${folder.name} is a folder. Open it, select its pictures, and drop those.`);
    else if (dataTransfer.files.length) onFiles([...dataTransfer.files]);
    else onProblem("That was text or a link. Save or copy the picture itself, then drop or paste it.");
  });
  document.addEventListener("paste", ({ clipboardData, target }) => {
    if (clipboardData.files.length) onFiles([...clipboardData.files]);
    else if (!target.matches?.("input:not([type=file])")) {
      onProblem("The clipboard holds no picture. Copy the picture itself, or take a screenshot, and paste again.");
    }
  });
}
