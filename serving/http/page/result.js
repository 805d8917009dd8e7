// Shows an answer: the verdict, the completed matrix, the candidates and the reasons.

import { byId, element, letterOf, percent } from "./dom.js";

// Below this probability, or with any warning, an answer is shown as unsure.
const SURE = 0.9;
const RELATIONS = {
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
};

export const isSure = (result) => result.probabilities[result.answer] >= SURE && !result.warnings.length;

// How many candidates the picture has in a row; null if they were not found in one picture.
export function candidatesPerRow(result) {
  const found = result.outlines?.slice(-result.probabilities.length);
  if (!found?.every((outline) => outline && outline.picture === found[0].picture)) return null;
  const middles = found.map(({ corners }) => corners.reduce((sum, [x]) => sum + x / 4, 0));
  const halfWidth = Math.max(...found[0].corners.map(([x]) => x)) - middles[0];
  const wrap = middles.findIndex((x, index) => index && x < middles[index - 1] + halfWidth);
  return wrap < 0 ? found.length : wrap;
}

function place(result) {
  const count = result.probabilities.length;
  const perRow = candidatesPerRow(result);
  if (!perRow) return `Candidate ${result.answer + 1} of ${count}, marked below.`;
  const row = perRow < count ? ` in row ${Math.floor(result.answer / perRow) + 1}` : "";
  return `Number ${(result.answer % perRow) + 1} from the left${row} of the candidates, marked on your picture.`;
}

export function verdict(result) {
  const probability = result.probabilities[result.answer];
  const isChance = result.probabilities.length > 1 && probability < 1.5 / result.probabilities.length;
  const title = isSure(result) ? "Answer: " : "Not sure. Best guess: ";
  let odds = `gives it ${percent(probability)}`;
  if (isChance) odds += ", which is little better than chance";
  else if (result.warnings.length) odds += ", but with the warning below that figure means little";
  const lines = [place(result), `The solver “${result.model}” (version ${result.version}) ${odds}.`];
  if (result.target !== null) {
    const agreement = result.target === result.answer ? "the same" : "so the solver is wrong";
    lines.push(`The file's own answer is ${letterOf(result.target)}, ${agreement}.`);
  }
  return element(
    "div",
    { className: "verdict" },
    element("strong", {}, title + result.letter),
    ...lines.map((line) => element("p", {}, line)),
    element("p", { className: "quiet" }, result.source),
  );
}

function candidate(result, src, index) {
  const className = index === result.answer ? "answer" : "";
  const probability = result.probabilities[index];
  const fill = element("div");
  fill.style.width = `${100 * probability}%`;
  return element(
    "li",
    { className },
    element("img", { src, className, alt: `Candidate ${letterOf(index)}` }),
    element("div", { className: "bar" }, fill),
    element("b", {}, letterOf(index)),
    ` ${percent(probability)}`,
  );
}

function showReasons({ explanation, answer }) {
  byId("reasons").hidden = !explanation?.rules.length;
  const found = explanation?.rules ?? [];
  const isConstant = (rule) => rule.relation === "constant";
  const rules = found.filter((rule) => !isConstant(rule)).map(({ attribute, relation, direction, text }) => {
    const way = direction === "rows" ? "along each row" : "down each column";
    return relation in RELATIONS ? `${attribute}, ${way}: ${RELATIONS[relation]}` : text;
  });
  const constant = found.filter(isConstant).map((rule) => rule.attribute);
  if (constant.length) rules.push(`the same along each row: ${constant.join(", ")}`);
  const rejected = (explanation?.broken ?? []).flatMap((names, index) =>
    names.length && index !== answer ? [`${letterOf(index)} has the wrong ${names.join(", ")}`] : [],
  );
  const misplaced = (explanation?.places ?? []).flatMap((ninth, index) =>
    ninth ? [`${letterOf(index)} goes wrong at the ${ninth}`] : [],
  );
  byId("rules").replaceChildren(...rules.map((text) => element("li", {}, text)));
  byId("rejected").replaceChildren(...[...rejected, ...misplaced].map((text) => element("li", {}, text)));
}

export function showResult(result) {
  const { context, candidates } = result.panels;
  const filling = isSure(result) ? result.letter : `the guess ${result.letter}`;
  byId("matrix-title").textContent = `The matrix, completed with ${filling}`;
  byId("context").style.setProperty("--columns", result.matrix[1]);
  byId("context").replaceChildren(
    ...context.map((src, index) => element("img", { src, alt: `Cell ${index + 1} of the matrix` })),
    element("img", { src: candidates[result.answer], className: "answer", alt: `The gap, with ${filling}` }),
  );
  const columns = candidatesPerRow(result) ?? (candidates.length <= 5 ? candidates.length : 4);
  byId("candidates").style.setProperty("--columns", columns);
  byId("candidates").replaceChildren(...candidates.map((src, i) => candidate(result, src, i)));
  showReasons(result);
  byId("result").hidden = false;
}
