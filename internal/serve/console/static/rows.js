// Shows rows: of a sample, of a key's history or of a query.
import { facts, grid, h, scrolling } from "./dom.js";
import { Exact, formatJSON } from "./json.js";

const cellCharacters = 200;

/** Escapes the characters that would hide, or would reorder the text around them. */
export function visible(text) {
  return text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);
}

function show(value, whole) {
  if (value === null) return h("span.null", "null");
  const text = typeof value === "string" ? value : formatJSON(value, whole ? "\n" : "");
  return visible(whole ? text : text.slice(0, cellCharacters));
}

/** Opens one row, with each value in full. */
export function openRow(title, pairs) {
  const close = h("button.end", { onclick: () => dialog.close() }, "Close");
  const dialog = h("dialog.card", { "aria-label": title, onclose: () => dialog.remove() },
    h(".head.row", h("h2", title), close), facts(pairs.map(([name, value]) => [visible(name), show(value, true)])));
  document.querySelector("main").append(dialog);
  dialog.showModal();
}

export function rowButton(i, open) {
  return h("button", { "aria-label": `Open row ${i + 1}`, onclick: open }, String(i + 1));
}

/** lead holds columns, as for grid, to put before those of the rows. */
export function rowGrid({ columns, rows }, lead = []) {
  const numeric = (c) => rows.some((row) => typeof row[c] === "number" || row[c] instanceof Exact);
  const heading = ({ name, type, key }) => [h("b", visible(name)), h("small", { title: type }, type.replace(/[<(].{12,}/s, ""), key && " · key")];
  const open = (row, i) => rowButton(i, () => openRow(`Row ${i + 1}`, columns.map(({ name }, c) => [name, row[c]])));
  const table = grid([["#", open], ...lead, ...columns.map((column, c) => [heading(column), (row) => show(row[c]), numeric(c) ? "number" : ""])], rows);
  table.classList.add("rows");
  return scrolling("Rows", table);
}
