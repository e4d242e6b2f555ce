// Builds elements. A string is only ever a text node, so a record cannot become markup.

/** h("td.number", {title}, child…). An attribute or child that is null or false is left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** Replaces an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** Like fill, but keeps the nodes that have not changed, and with them the focus and the selection. */
export function patch(element, ...children) {
  reconcile(element, h("div", children));
}

function reconcile(element, model) {
  const wanted = [...model.childNodes];
  wanted.forEach((next, i) => {
    const old = element.childNodes[i];
    if (!old) element.append(next);
    else if (!old.cloneNode().isEqualNode(next.cloneNode())) old.replaceWith(next);
    else reconcile(old, next);
  });
  while (element.childNodes.length > wanted.length) element.lastChild.remove();
}

/** The fragment of a page, from the parts of its path. */
export function href(...parts) {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

export function card(title, tools, ...children) {
  return h("section.card", h(".head.row", h("h2", title), tools && h(".row.end", tools)), children);
}

export function facts(pairs) {
  return h("dl.facts.body", pairs.filter(Boolean).map(([name, value]) => [h("dt", name), h("dd", value)]));
}

/** A column is [heading, row => contents, classes]. Any may be false. */
export function grid(columns, rows) {
  columns = columns.filter(Boolean);
  return h("table",
    h("thead", h("tr", columns.map(([heading, , classes = ""]) => h(`th.${classes}`, { scope: "col" }, heading)))),
    h("tbody", rows.map((row, i) => h("tr", columns.map(([, cell, classes = ""]) => h(`td.${classes}`, cell(row, i)))))));
}

/** A box that a keyboard can scroll too. */
export function scrolling(label, contents) {
  return h(".scroll.tall", { tabindex: 0, role: "region", "aria-label": label }, contents);
}

export function select(label, choices, chosen, onchange) {
  return h("select", { "aria-label": label, onchange: (event) => onchange(event.target.value) },
    choices.map((choice) => h("option", { selected: choice === chosen }, choice)));
}

export function problem(message) {
  return h("p.note.bad", { role: "alert" }, message);
}

const latestLoad = new WeakMap();

/** Fills an element with what load resolves to, or with its error. The last call wins. */
export function loadInto(element, load) {
  const loading = load().catch((error) => h(".body", problem(error.message)));
  latestLoad.set(element, loading);
  if (!element.hasChildNodes()) fill(element, h("p.empty", "Loading…"));
  loading.then((contents) => latestLoad.get(element) === loading && fill(element, contents));
  return element;
}
