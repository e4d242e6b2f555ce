// The tabs that show a table's records.
import { tableAPI } from "./api.js";
import { card, fill, grid, h, href, loadInto, scrolling, select } from "./dom.js";
import { count, time } from "./format.js";
import { formatJSON } from "./json.js";
import { openRow, rowButton, rowGrid, visible } from "./rows.js";
import { session } from "./session.js";

// A key is a record's contents, so it goes from tab to tab in the session, and not in the URL.
const choose = (table, key) => (session.kept.chosen = { table, key });

const place = (sample, name) => sample.columns.findIndex((column) => column.name === name);
const refresh = (load) => h("button", { onclick: load }, "Refresh");

export function rowsTab(t) {
  const body = h("div");
  let namespace = "live";
  const load = () => loadInto(body, async () => {
    const sample = await tableAPI(t.name, `sample?view=${namespace}`);
    if (!sample.rows.length) return h("p.empty", `${namespace}.${t.name} has no rows.`);
    const at = place(sample, "_kafka_key");
    const history = (row) => row[at] !== null &&
      h("a", { href: href("tables", t.name, "history"), onclick: () => choose(t.name, row[at]) }, "history");
    return rowGrid(sample, [sample.rows.some((row) => row[at] !== null) && ["", history]]);
  });
  const namespaces = select("Namespace", ["live", "log", "deleted"], namespace, (choice) => {
    namespace = choice;
    load();
  });
  return card("Newest rows", [namespaces, refresh(load)], load());
}

/** Shows base64 as the text that it holds, or else in hexadecimal. A long value comes cut short. */
function raw(base64) {
  if (base64 === null) return null;
  const cut = base64.endsWith("…") ? "…" : "";
  const bytes = Uint8Array.from(atob(base64.slice(0, (base64.length - cut.length) & ~3)), (c) => c.charCodeAt(0));
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes, { stream: Boolean(cut) }) + cut;
  } catch {
    return `hex ${[...bytes].map((b) => b.toString(16).padStart(2, "0")).join(" ")}${cut}`;
  }
}

export function rejectsTab(t) {
  const body = h("div");
  const load = () => loadInto(body, async () => {
    const sample = await tableAPI(t.name, "sample?view=rejected");
    if (!sample.rows.length) return h("p.empty", "No record was rejected.");
    const rejects = sample.rows.map((row) => {
      const reject = Object.fromEntries(sample.columns.map(({ name }, c) => [name, row[c]]));
      return { ...reject, key: raw(reject.key), value: raw(reject.value) };
    });
    const text = (value) => (value === null ? h("span.null", "null") : visible(value.slice(0, 200)));
    return h(".rows", scrolling("Rejects", grid([
      ["#", (r, i) => rowButton(i, () => openRow(`Reject ${i + 1}`, Object.entries(r)))],
      ["Reason", (r) => visible(r.reason), "prose"],
      ["Key", (r) => text(r.key)],
      ["Value", (r) => text(r.value)],
      ["Partition", (r) => String(r._kafka_partition), "number"],
      ["Offset", (r) => String(r._kafka_offset), "number"],
      ["Time", (r) => r._kafka_timestamp],
    ], rejects)));
  });
  return card("Newest rejects", refresh(load), load());
}

export function historyTab(t) {
  const body = h("div", h("p.empty", "Give a key as the column _kafka_key holds it, or follow “history” from a row."));
  const key = h("input.wide", {
    "aria-label": "Key", placeholder: t.key ? `{${t.key.map((name) => `"${name}":…`)}}` : "Key", spellcheck: "false",
    autocomplete: "off",
  });
  const load = (text) => loadInto(fill(body), async () => versions(await tableAPI(t.name, "history", { body: { key: text } })));
  const { chosen } = session.kept;
  if (chosen?.table === t.name) {
    key.value = chosen.key;
    load(chosen.key);
  }
  const onsubmit = (event) => {
    event.preventDefault();
    choose(t.name, key.value);
    load(key.value);
  };
  return h("section.card", h("form.head.row", { onsubmit }, h("h2", "History of"), key, h("button.primary", "Find")), body);
}

function versions(history) {
  const { rows, columns, complete } = history;
  if (!rows.length) return h("p.empty", complete ? "The table has no record with this key." : "The newest chunks have no record with this key. Older ones were not searched.");
  const [seq, op, stamp] = ["_seq", "_op", "_kafka_timestamp"].map((name) => place(history, name));
  const badges = (row) => [
    h(row[op] === "delete" ? "span.badge.bad" : "span.badge.quiet", row[op]),
    String(row[seq]) === String(history.current) && h("span.badge.good", "current"),
  ];
  const lead = [["Record", badges], ["Written", (row) => (Date.parse(row[stamp]) ? time(row[stamp]) : row[stamp])]];
  const table = rowGrid(history, lead);
  rows.slice(0, -1).forEach((row, i) => {
    const cells = [...table.querySelector("tbody").rows[i].cells].slice(-columns.length);
    if (row[op] === "delete" || rows[i + 1][op] === "delete") return;
    for (let c = 0; c < seq; c++) cells[c].classList.toggle("changed", formatJSON(row[c]) !== formatJSON(rows[i + 1][c]));
  });
  const extent = complete ? "All the records that the table still has" : `The newest ${count(rows.length)} records, and there may be older ones`;
  return [table, h("p.foot", `${extent}. A shaded value differs from the one below it.`)];
}
