// Building and updating the page. Strings only ever become text nodes or attribute values, never markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Gives `parent` these children by editing the nodes it has, so that focus, selection and a click under way survive.
export function show(parent, ...children) {
  reconcile(parent, fill(document.createElement("div"), {}, children));
}

function reconcile(current, wanted) {
  const children = [...wanted.childNodes];
  while (current.childNodes.length > children.length) current.lastChild.remove();
  children.forEach((next, index) => {
    const node = current.childNodes[index];
    if (!node) current.append(next);
    else if (node.nodeName !== next.nodeName) node.replaceWith(next);
    else if (node.nodeType === Node.TEXT_NODE) {
      if (node.data !== next.data) node.data = next.data;
    } else {
      for (const { name } of [...node.attributes]) if (!next.hasAttribute(name)) node.removeAttribute(name);
      for (const { name, value } of next.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
      reconcile(node, next);
    }
  });
}

export const empty = (text) => html("p", { class: "empty" }, text);

// Each column is [heading, row => content, class].
export function table(columns, rows, rowAttributes = () => ({})) {
  const headings = columns.map(([heading, , kind = ""]) => html("th", { class: kind, scope: "col" }, heading));
  const cells = (row) =>
    columns.map(([heading, content, kind = ""]) => html("td", { class: kind, "data-label": heading }, content(row)));
  const body = rows.map((row) => html("tr", rowAttributes(row), cells(row)));
  return html("table", {}, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, body));
}
