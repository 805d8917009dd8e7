// Talks to the server. Every failure becomes a `Problem` that says what happened and what to do.

import { byId } from "./dom.js";

const PATIENCE_SECONDS = 90;

export class Problem extends Error {
  // `kind` is "token", "refused" (the files are at fault) or "passing" (trying again may help).
  constructor(message, kind = "refused") {
    super(message);
    this.kind = kind;
  }
}

export async function ask(route, options = {}) {
  const reply = await send(route, { ...options, headers: authorization() });
  if (reply.status === 401) {
    const wrong = "That token is wrong. Check it, and enter it again.";
    throw new Problem(byId("token").value.trim() ? wrong : "", "token");
  }
  const content = await reply.body.text().then(JSON.parse).catch(() => null);
  if (reply.status === 200 && content) return content;
  const kind = reply.status >= 400 && reply.status < 500 && content ? "refused" : "passing";
  const odd = `The server's reply (status ${reply.status}) could not be read. Try again in a moment.`;
  throw new Problem(content?.error ?? odd, kind);
}

export async function example(name, signal) {
  const reply = await send(name, { signal });
  if (reply.status !== 200) throw new Problem("The example is missing. Load the page again.");
  return new File([reply.body], name, { type: "image/png" });
}

function authorization() {
  const token = byId("token").value.trim();
  if (/[^!-~]/.test(token)) {
    const cause = "A token has no spaces, and only Latin letters, digits and punctuation.";
    throw new Problem(`${cause} Check your keyboard's language, and enter it again.`, "token");
  }
  return token ? { Authorization: `Bearer ${token}` } : {};
}

async function send(route, { signal, ...options }) {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_SECONDS * 1000);
  signal?.addEventListener("abort", () => patience.abort());
  try {
    signal?.throwIfAborted();
    const reply = await fetch(route, { ...options, signal: patience.signal });
    return { status: reply.status, body: await reply.blob() };
  } catch {
    const slow = `The server gave no answer in ${PATIENCE_SECONDS} seconds. Try again, or send a smaller picture.`;
    const gone = "The server could not be reached. Check that it is running and that you are connected, then try again.";
    throw new Problem(patience.signal.aborted ? slow : gone, "passing");
  } finally {
    clearTimeout(timer);
  }
}
