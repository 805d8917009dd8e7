// Small helpers that the page's modules share.

export const byId = (id) => document.getElementById(id);

export const onClick = (id, action) => byId(id).addEventListener("click", () => action());

// Children are appended as nodes or as text, never as markup.
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Leaves equal content alone, so that an open menu stays open and a screen reader says it once.
export function fill(parent, children) {
  const same = (child, index) => child.isEqualNode(parent.children[index]);
  if (children.length !== parent.children.length || !children.every(same)) parent.replaceChildren(...children);
}

// Returns `count` children, and keeps those that are there, since one may have the focus or be dragged.
export function keepChildren(parent, count, make) {
  while (parent.children.length > count) parent.lastElementChild.remove();
  while (parent.children.length < count) parent.append(make(parent.children.length));
  return [...parent.children];
}

// Says what went wrong with an action that concerns no puzzle. It changes nothing else.
export function notify(text = "") {
  byId("notice").hidden = !text;
  byId("notice-text").textContent = text;
}
