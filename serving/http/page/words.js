// Puts numbers, rules and the server's messages into a visitor's words.

// Each key is a regular expression. The longest is applied first.
const GLOSSARY = Object.entries({
  "the names .* do not say which are the context": "the files' names do not say which are the matrix",
  "state the grid": "edit the cells",
  "name them context# and candidate#": "edit the cells",
  "context panel": "matrix cell",
  "context panels": "matrix cells",
  context: "matrix",
  panel: "cell",
  panels: "cells",
  model: "solver",
}).sort(([one], [other]) => other.length - one.length);

const RELATIONS = {
  constant: "stays the same",
  constancy: "stays the same",
  distribution: "the same three values take turns",
  "set operation": "parts are added, removed or laid together",
  rotation: "turns",
  reflection: "is mirrored",
  repetition: "the third repeats the first or the second",
  exchange: "two values change places",
  progression: "changes in equal steps",
  arithmetic: "the third is the first plus or minus the second",
  distribute_three: "the same three values take turns",
  consistent_union: "the same values come back in some order",
  XOR: "the third has what is in just one of the first two",
  OR: "the third has what is in either of the first two",
  AND: "the third has what is in both of the first two",
  XNOR: "the third has what the first two both have or both lack",
  difference: "the last is the first with something taken away",
  diagonal: "stays the same along each falling diagonal",
};

// Rounds down, so that nothing short of certainty reads as 100%.
export const percent = (share) => `${Math.floor(1000 * share + 1e-6) / 10}%`;

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const inWords = (relation) => RELATIONS[relation] ?? relation.replaceAll("_", " ");

// A for the first candidate, and AA after Z, as in a spreadsheet.
export function letterOf(index) {
  const last = String.fromCharCode(65 + (index % 26));
  return index < 26 ? last : letterOf(Math.floor(index / 26) - 1) + last;
}

// Words that touch other characters, as in a file's name, are left alone.
export function sentence(message) {
  let text = message;
  for (const [theirs, ours] of GLOSSARY) text = text.replace(new RegExp(`(?<=^| )${theirs}(?=$|[ ,;:'])`, "g"), ours);
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

// The server writes "source: cause; remedy". The source is one of `names`, or stands for them all.
export function withoutSource(message, names) {
  const ends = [...names, "the upload", "cells"].map((name) => {
    const start = message.indexOf(`${name}: `);
    return start < 0 ? 0 : start + name.length + 2;
  });
  const text = message.slice(Math.max(...ends));
  const subject = names.length > 1 ? names.find((name) => message.startsWith(`${name}: `)) : null;
  const clause = text.replace(/^not /, "is not ");
  const lacksSubject = /^(is|has) /.test(clause);
  if (subject) return `the file “${subject}”${lacksSubject ? "" : ":"} ${clause}`;
  return lacksSubject ? `this ${clause}` : clause;
}
