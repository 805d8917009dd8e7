// Small helpers that the page's modules share.

export const byId = (id) => document.getElementById(id);

// Children are appended as nodes or as text, never as markup.
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Rounds down, so that nothing short of certainty reads as 100%.
export const percent = (share) => `${Math.floor(1000 * share + 1e-6) / 10}%`;

// A for the first candidate, and AA after Z, as in a spreadsheet.
export function letterOf(index) {
  const last = String.fromCharCode(65 + (index % 26));
  return index < 26 ? last : letterOf(Math.floor(index / 26) - 1) + last;
}
