const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;

let files = [];
let newest = 0; // a reply to an earlier upload is dropped

// Children are appended as nodes or as text, never as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function ask(route, options = {}) {
  const token = byId("token").value.trim();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(route, { ...options, headers });
  if (reply.status === 401) {
    byId("token-row").hidden = false;
    byId("options").open = true;
    throw new Error("This server asks for a token. Enter it under Options.");
  }
  const content = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(content.error ?? `The server answered ${reply.status}.`);
  return content;
}

async function listModels() {
  const { models } = await ask("models");
  const listed = [...byId("model").options].map((option) => option.value);
  for (const { name } of models) if (!listed.includes(name)) byId("model").add(new Option(name, name));
}

function report(status, problems = []) {
  byId("status").textContent = status;
  byId("problems").replaceChildren(...problems.map((text) => element("p", {}, text)));
}

function candidate(result, src, index) {
  const chosen = index === result.answer;
  const probability = result.probabilities[index];
  const broken = result.explanation?.broken[index] ?? [];
  const fill = element("div");
  fill.style.width = percent(probability);
  return element(
    "li",
    { className: chosen ? "chosen" : "" },
    element("img", { src, alt: `Candidate ${index}` }),
    element("div", { className: "bar" }, fill),
    `${index}: ${percent(probability)}${chosen ? ", chosen" : ""}`,
    element("div", { className: "quiet" }, broken.length ? `breaks ${broken.join(", ")}` : ""),
  );
}

function show(result) {
  const { context, candidates } = result.panels;
  byId("context").replaceChildren(
    ...context.map((src, index) => element("img", { src, alt: `Context panel ${index}` })),
    element("div", { className: "gap" }, "?"),
  );
  byId("candidates").replaceChildren(...candidates.map((src, i) => candidate(result, src, i)));
  const rules = result.explanation?.rules ?? [];
  byId("rules").replaceChildren(...rules.map((rule) => element("li", {}, rule.text)));
  byId("rules-title").hidden = !rules.length;
  byId("result").hidden = false;
  const answer = `answer ${result.answer} (${percent(result.probabilities[result.answer])})`;
  const warnings = result.warnings.map((text) => `Warning: ${text}`);
  report(`${result.source}: ${answer}, by ${result.model}`, warnings);
}

async function score(chosen = files) {
  files = [...chosen];
  const turn = ++newest;
  const body = new FormData();
  for (const file of files) body.append("file", file);
  for (const option of ["model", "grid"]) body.append(option, byId(option).value);
  byId("result").hidden = true;
  report("Scoring…");
  try {
    await listModels();
    const result = await ask("score?panels=true", { method: "POST", body });
    if (turn === newest) show(result);
  } catch (error) {
    if (turn !== newest) return;
    if (/grid|model/.test(error.message)) byId("options").open = true;
    report("", [error.message]);
  }
}

byId("files").addEventListener("change", ({ target }) => {
  if (target.files.length) score(target.files);
  target.value = ""; // so that the same file can be chosen again
});
byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  score();
});
for (const button of document.querySelectorAll("[data-example]")) {
  button.addEventListener("click", async () => {
    const name = button.dataset.example;
    try {
      const picture = await (await fetch(name)).blob();
      byId("grid").value = "";
      score([new File([picture], name)]);
    } catch (error) {
      report("", [error.message]);
    }
  });
}
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop" && event.dataTransfer.files.length) score(event.dataTransfer.files);
  });
}
document.addEventListener("paste", ({ clipboardData }) => {
  if (clipboardData.files.length) score(clipboardData.files);
});
listModels().catch((error) => report("", [error.message]));
