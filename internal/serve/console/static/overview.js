// The list of tables.
import { card, grid, h, href, patch } from "./dom.js";
import { bytes, count, plural, rate } from "./format.js";
import { live } from "./live.js";
import { badges, chart, figures, freshness, lakeStatus, notes, progress } from "./health.js";

const shownTables = 100;

const needsAttention = (t) => t.stale || t.incomplete || notes(t).length > 0;

export function overview() {
  const [totals, list, nodes] = [h("div"), h("div"), h("div")];
  const filter = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter tables",
    autocomplete: "off", oninput: update });
  function update() {
    const wanted = filter.value.trim().toLowerCase();
    patch(totals, summary(live.tables));
    patch(list, tableList(live.tables.filter((t) => `${t.name} ${t.topic} ${t.state}`.toLowerCase().includes(wanted))));
    patch(nodes, live.nodes.length > 0 && nodeList());
  }
  return { title: "Tables", update, parts: [h("h1", "Overview"), totals, card("Tables", filter, list), nodes] };
}

function summary(tables) {
  const sum = (of) => tables.reduce((total, t) => total + of(t), 0);
  const unhealthy = tables.filter(needsAttention).length;
  const longest = tables.reduce((most, t) => Math.max(most, t.readings.length), 0);
  const series = (name) => Array.from({ length: longest }, (_, i) => {
    // A sum waits for the tables that were there from the start, and not for later ones.
    const unknown = tables.some((t) => t.readings.length === longest && t.readings[i][name] === null);
    return unknown ? null : sum((t) => t.readings[t.readings.length - longest + i]?.[name] ?? 0);
  });
  const rates = series("rate");
  return figures([
    ["Tables", count(tables.length), unhealthy ? h("span.warn", `${count(unhealthy)} in need of attention`) : `${count(sum((t) => t.state === "live"))} live`],
    ["Rows", count(sum((t) => t.rows)), `${bytes(sum((t) => t.bytes))} in ${plural(sum((t) => t.files), "file")}`],
    ["Records", rate(rates.at(-1)), chart("Records a second", rates)],
    ["Offsets behind", count(sum((t) => t.lag)), chart("Offsets behind", series("lag"))],
  ]);
}

function tableList(tables) {
  if (!live.tables.length) return h("p.empty", "No tables yet. A topic that this gateway serves, and that you are granted, appears here at once.");
  if (!tables.length) return h("p.empty", "No table matches.");
  // Of many tables, those that need attention must not be among the ones left out.
  const shown = tables.length > shownTables ? tables.toSorted((a, b) => needsAttention(b) - needsAttention(a)).slice(0, shownTables) : tables;
  const name = (t) => (t.cause === "name_clash" ? t.name : h("a", { href: href("tables", t.name) }, t.name));
  const why = ([first]) => first && h(".why.small.quiet", { title: first }, first);
  const rejects = (t) => (t.rejects ? h("a.warn", { href: href("tables", t.name, "rejects") }, count(t.rejects)) : h("span.quiet", "0"));
  return [
    h(".scroll.tables", grid([
      ["Table", (t) => [name(t), h(".small.quiet", [t.mode, t.format].filter(Boolean).join(" · "))]],
      ["State", (t) => [badges(t), progress(t) ?? why(notes(t))]],
      ["Freshness", freshness, "roomy"],
      tables.some((t) => t.lake) && ["Lake", lakeStatus, "roomy"],
      tables.some((t) => t.node) && ["Node", (t) => t.node, "roomy"],
      ["Rows", (t) => count(t.rows), "number"],
      ["Rejects", rejects, "number"],
      ["Size", (t) => bytes(t.bytes), "number.roomy"],
      ["Rate", (t) => [rate(t.rate), chart(`Rate of ${t.name}`, t.readings.map((r) => r.rate))], "number.roomy"],
    ], shown)),
    shown.length < tables.length && h("p.foot", `${shownTables} of ${count(tables.length)} tables, with any that need attention first. Filter to find the others.`),
  ];
}

function nodeList() {
  return card("Nodes", null, h(".scroll", grid([
    ["Address", (n) => n.address],
    ["State", (n) => (n.error ? h("span.bad", n.error) : h("span.badge.state.good", "up")), "prose"],
    ["Tables", (n) => count(n.tables?.length ?? 0), "number"],
  ], live.nodes)));
}
