// Talks to the server. Every failure becomes a `Problem` that says what happened and what to do.

import { byId } from "./dom.js";

const PATIENCE_SECONDS = 90;

export class Problem extends Error {
  // `kind` is one of these:
  //   "token"    the token is missing or wrong
  //   "unread"   the files gave no puzzle; the message is the server's
  //   "refused"  they did, but it cannot be solved as asked; the message is the server's
  //   "cells"    the cells have to be marked or checked
  //   "large"    the files are too large to be sent
  //   "passing"  trying again may help
  constructor(message, kind) {
    super(message);
    this.kind = kind;
  }
}

// Returns a reply that has the key `expected`. A proxy on the way may answer anything, with any status.
export async function ask(route, expected, options = {}) {
  const { status, body } = await send(route, { ...options, headers: authorization() });
  const content = await body.text().then(JSON.parse).catch(() => null);
  if (status === 200 && content?.[expected] !== undefined) return content;
  const error = typeof content?.error === "string" ? content.error : null;
  if (status === 413) {
    throw new Problem("This is more than the server accepts at once. Crop the picture or scale it down, and give it again.", "large");
  }
  if (error && status === 401) {
    throw new Problem(byId("token").value.trim() && "That token is wrong. Check it, and enter it again.", "token");
  }
  if (error && [400, 404].includes(status)) throw new Problem(error, content.unread ? "unread" : "refused");
  if (status >= 500 || [408, 429].includes(status)) {
    throw new Problem(`The server is busy or out of order (status ${status}). Try again in a moment.`, "passing");
  }
  const cause = `Something other than the solver answered (status ${status}), perhaps a sign-in page.`;
  throw new Problem(`${cause} Open this address in another tab, then try again here.`, "passing");
}

export async function example(name) {
  const { status, body } = await send(name, {});
  if (status !== 200 || body.type !== "image/png") throw new Problem("The example could not be loaded. Try again.", "passing");
  return new File([body], name, { type: body.type });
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
