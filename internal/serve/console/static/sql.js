// The SQL page. A link may name a table, but only the user runs a query.
import { api } from "./api.js";
import { card, fill, h, problem } from "./dom.js";
import { count, plural } from "./format.js";
import { live } from "./live.js";
import { rowGrid } from "./rows.js";
import { session } from "./session.js";

const maxRows = 500;

export function sqlPage(signal, table) {
  const example = (name) => `SELECT *\nFROM live."${name}"\nORDER BY _seq DESC\nLIMIT 100`;
  const named = live.tables.find((t) => t.name === table);
  const { kept } = session;
  if (named || !kept.query) kept.query = live.tables.length ? example((named ?? live.tables[0]).name) : "SELECT 1";
  const result = h(".stack", { "aria-live": "polite" });
  let running = null;

  async function run() {
    running?.abort();
    const mine = (running = new AbortController());
    const start = performance.now();
    cancel.hidden = false;
    fill(result, h("p.card.empty", "Running…"));
    const outcome = await api("sql", { body: { sql: kept.query, max_rows: maxRows },
      signal: AbortSignal.any([signal, mine.signal]) })
      .then((answer) => answerOf(answer, performance.now() - start))
      .catch((error) => (error.name === "AbortError" ? h("p.card.empty", "Cancelled.") : failure(error.message)));
    if (running !== mine) return;
    cancel.hidden = true;
    fill(result, outcome);
  }

  const cancel = h("button", { hidden: true, onclick: () => running.abort() }, "Cancel");
  const editor = h("textarea", {
    "aria-label": "Query", rows: 7, spellcheck: "false", autocapitalize: "off", autocomplete: "off",
    oninput: () => (kept.query = editor.value),
    onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run(),
  }, kept.query);
  const tools = [h("span.small.quiet.roomy", "Ctrl+Enter"), cancel, h("button.primary", { onclick: run }, "Run")];
  const hint = h("p.foot", "DuckDB's dialect, read-only. The schemas are live, log, deleted and rejected.");
  return { title: "SQL", parts: [h("h1", "SQL"), card("Query", tools, editor, hint), result] };
}

// DuckDB points at the mistake with a caret on the line below.
const failure = (message) => problem(h("code", message));

function answerOf(answer, millis) {
  const size = answer.truncated ? `The first ${count(answer.rows.length)} rows` : plural(answer.rows.length, "row");
  return [
    answer.error && failure(`The query failed part of the way through: ${answer.error}`),
    answer.notices?.map((notice) => h("p.note", notice)),
    answer.stale?.map((why) => h("p.note.warn", `Stale: ${why}`)),
    answer.incomplete?.map((table) => h("p.note.warn", `Incomplete: ${table} may lack rows, or hold deleted ones.`)),
    card("Result", h("span.small.quiet", `${size} in ${count(millis)} ms`), rowGrid(answer)),
  ];
}
