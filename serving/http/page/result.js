// Shows an answer: the verdict, the completed matrix with its reasons, and the candidates.

import { cellsOf, rowsOf, withRole } from "./cells.js";
import { byId, element } from "./dom.js";
import { inWords, letterOf, percent } from "./words.js";

// Below this probability, or with any warning, an answer is shown as unsure.
const SURE = 0.9;
const WAYS = [
  { direction: "rows", className: "rows", title: "→ Along each row", area: (line) => `${line} / 1 / auto / -1` },
  { direction: "columns", className: "columns-way", title: "↓ Down each column", area: (line) => `1 / ${line} / -1 / auto` },
  { direction: null, className: "", title: "In the whole matrix" },
];

let shown = null;

export const isSure = (result) => result.probabilities[result.answer] >= SURE && !result.warnings.length;

// The number of candidates in each row of the picture; none if they were not in one picture.
function rowLengths(result) {
  const candidates = withRole(cellsOf(result), "candidate");
  const isOnePicture = candidates.every((cell) => cell.picture === candidates[0].picture);
  return isOnePicture ? rowsOf(candidates).map((row) => row.length) : [];
}

function whereItIs(result, names) {
  if (!result.outlines) return `Candidate ${result.answer + 1} of ${result.probabilities.length}, marked below.`;
  const candidates = withRole(cellsOf(result), "candidate");
  const chosen = candidates[result.answer];
  const rows = rowsOf(candidates.filter((cell) => cell.picture === chosen.picture));
  if (rows.flat().length === 1) return `The one in ${names[chosen.picture]}, marked among your pictures.`;
  const row = rows.findIndex((cells) => cells.includes(chosen));
  const inRow = rows.length > 1 ? ` in row ${row + 1}` : "";
  return `Number ${rows[row].indexOf(chosen) + 1} from the left${inRow} of the candidates, marked on your picture.`;
}

export function verdict(result, names) {
  const probability = result.probabilities[result.answer];
  const isChance = result.probabilities.length > 1 && probability < 1.5 / result.probabilities.length;
  const title = isSure(result) ? "Answer: " : "Not sure. Best guess: ";
  let odds = `gives it ${percent(probability)}`;
  if (isChance) odds += ", which is little better than chance";
  else if (result.warnings.length) odds += ", but with the warning below that figure means little";
  const lines = [whereItIs(result, names), `The solver “${result.model}” (version ${result.version}) ${odds}.`];
  if (result.target !== null) {
    const agreement = result.target === result.answer ? "the same" : "so the solver is wrong";
    lines.push(`The file's own answer is ${letterOf(result.target)}, ${agreement}.`);
  }
  const heading = element("strong", {}, title + letterOf(result.answer));
  return element("div", { className: "verdict" }, heading, ...lines.map((line) => element("p", {}, line)));
}

function objectionTo(index, { explanation }) {
  const [broken, ninth] = [explanation?.broken[index], explanation?.places?.[index]];
  return broken?.length ? `wrong ${broken.join(", ")}` : ninth ? `wrong at the ${ninth}` : "";
}

function candidate(result, src, index) {
  const className = index === result.answer ? "answer" : "";
  const probability = result.probabilities[index];
  const share = element("div");
  share.style.width = `${100 * probability}%`;
  return element(
    "li",
    { className },
    element("img", { src, className, alt: `Candidate ${letterOf(index)}` }),
    element("div", { className: "share" }, share),
    element("b", {}, letterOf(index)),
    ` ${percent(probability)}`,
    element("div", { className: "objection" }, objectionTo(index, result)),
  );
}

// Attributes that follow one relation share a line, and what stays the same comes last.
function ruleLines(rules) {
  const relations = [...new Set(rules.map((rule) => rule.relation))];
  return relations.sort((one, other) => (one === "constant") - (other === "constant")).map((relation) => {
    const attributes = rules.filter((rule) => rule.relation === relation).map((rule) => rule.attribute);
    return element("li", {}, element("b", {}, attributes.join(", ")), `: ${inWords(relation)}`);
  });
}

function inArea(node, area) {
  node.style.gridArea = area;
  return node;
}

// Lists the rules by their direction, and lays a band behind each row or column that they speak of.
function showReasons({ explanation, matrix }) {
  const groups = WAYS.flatMap(({ direction, className, title, area }, axis) => {
    const wayOf = (rule) => (["rows", "columns"].includes(rule.direction) ? rule.direction : null);
    const rules = (explanation?.rules ?? []).filter((rule) => wayOf(rule) === direction);
    if (!rules.length) return [];
    for (let line = 1; area && line <= matrix[axis]; line++) {
      byId("matrix").append(inArea(element("div", { className: `band ${className}` }), area(line)));
    }
    return [element("div", { className }, element("h4", {}, title), element("ul", {}, ...ruleLines(rules)))];
  });
  const none = explanation ? "The solver found no rule that it can name." : "This solver gives no reasons for this puzzle.";
  byId("reasons").replaceChildren(...(groups.length ? groups : [element("p", {}, none)]));
}

export function showResult(result) {
  byId("result").hidden = !result;
  if (!result || result === shown) return;
  shown = result;
  const { context, candidates } = result.panels;
  const [rows, columns] = result.matrix;
  const filling = `${isSure(result) ? "" : "the guess "}${letterOf(result.answer)}`;
  const images = context.map((src, index) => element("img", { src, alt: `Cell ${index + 1 + (index >= result.gap)} of the matrix` }));
  images.splice(result.gap, 0, element("img", { src: candidates[result.answer], className: "answer", alt: `The empty cell, with ${filling}` }));
  byId("matrix-title").textContent = `The matrix, completed with ${filling}`;
  byId("matrix").style.setProperty("--columns", columns);
  byId("matrix").style.gridTemplateRows = `repeat(${rows}, auto)`;
  byId("matrix").replaceChildren(...images.map((x, i) => inArea(x, `${Math.floor(i / columns) + 1} / ${(i % columns) + 1}`)));
  showReasons(result);
  // The candidates keep the rows of the picture, unless those are too long or too short to read.
  const longest = Math.max(0, ...rowLengths(result));
  byId("candidates").style.setProperty("--columns", longest > 1 && longest <= 6 ? longest : 4);
  byId("candidates").replaceChildren(...candidates.map((src, index) => candidate(result, src, index)));
}
