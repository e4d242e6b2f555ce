// The tabs that show a table's snapshots and chunks.
import { tableAPI } from "./api.js";
import { card, facts, grid, h, loadInto, scrolling, select } from "./dom.js";
import { bytes, count, percent, plural, time } from "./format.js";
import { lakeStatus } from "./health.js";

export function snapshotsTab(t) {
  const body = h("div");
  const load = () => loadInto(body, async () => scrolling("Snapshots", grid([
    ["Snapshot", (s) => h("code", String(s.id))],
    ["Committed", (s) => time(s.committed_at)],
    ["Cause", (s) => h(s.cause === "ingest" ? "span.badge.busy" : "span.badge.quiet", s.cause)],
    ["Records", (s) => (s.records ? `+${count(s.records)}` : ""), "number"],
    ["Rows", (s) => count(s.rows), "number"],
    ["Files", (s) => count(s.files), "number"],
    ["Size", (s) => bytes(s.bytes), "number"],
    ["Schema", (s) => String(s.schema_id), "number"],
  ], (await tableAPI(t.name, "snapshots")).snapshots)));
  const lake = t.lake && card("Lake", null, facts([
    ["Status", lakeStatus(t)],
    t.lake.rolled_at && ["Last roll", [time(t.lake.rolled_at), ", of snapshot ", h("code", String(t.lake.snapshot))]],
    !t.view && ["Not yet rolled", plural(t.lake.behind_offsets, "offset")],
  ]));
  return h(".stack", lake, card("Snapshots for time travel", h("button", { onclick: load }, "Refresh"), load()));
}

export function chunksTab(t) {
  const body = h("div");
  let namespace = "live";
  const load = () => loadInto(body, async () => {
    const { chunks, total } = await tableAPI(t.name, `chunks?view=${namespace}`);
    if (!total) return h("p.empty", `${namespace}.${t.name} has no chunks.`);
    return [picture(chunks), list(chunks), total > chunks.length && h("p.foot", `The newest ${count(chunks.length)} of ${count(total)}.`)];
  });
  const namespaces = select("Namespace", ["live", "log", "deleted", "rejected"], namespace, (choice) => {
    namespace = choice;
    load();
  });
  return card("Chunks", [namespaces, h("button", { onclick: load }, "Refresh")], load());
}

const place = (chunk) => (chunk.local ? "local" : "lake");

function picture(chunks) {
  const block = (chunk) => {
    const superseded = h(".superseded");
    const whole = h(`.chunk.${place(chunk)}`, { title: `${bytes(chunk.bytes)}, ${percent(chunk.dead / chunk.rows)} superseded, ${place(chunk)}` }, superseded);
    superseded.style.height = `${(100 * chunk.dead) / chunk.rows}%`;
    whole.style.flexGrow = chunk.bytes;
    return whole;
  };
  const legend = (kind, text) => h("span", h(`span.swatch.${kind}`), text);
  return h(".body.stack",
    h(".chunks", { role: "img", "aria-label": "The chunks of the list below, each as wide as it is large" }, chunks.map(block)),
    h(".row.small.quiet", legend("local", "on local disk"), legend("lake", "only in the lake"), legend("superseded", "superseded rows"),
      h("span.end", "Oldest first. Width is size.")));
}

function list(chunks) {
  return scrolling("Chunks", grid([
    ["Chunk", (c) => h("code", BigInt(String(c.id)).toString(16).padStart(16, "0"))],
    ["Newest row", (c) => time(c.newest_at)],
    ["Where", place],
    ["Rows", (c) => count(c.rows), "number"],
    ["Superseded", (c) => percent(c.dead / c.rows), "number"],
    ["Size", (c) => bytes(c.bytes), "number"],
  ], chunks));
}
