// Shows the health of a table, on the overview and on its own page.
import { h } from "./dom.js";
import { count, duration, percent } from "./format.js";
import { keptReadings } from "./live.js";

const tones = { live: "good", starting: "busy", backfilling: "busy", waiting: "warn", paused: "bad" };

export function badges(t) {
  const marks = [t.stale && t.state === "live" && "stale", t.incomplete && "incomplete", t.erase_overdue && "erase overdue"];
  return h("span", h(`span.badge.state.${tones[t.state]}`, t.state), marks.filter(Boolean).map((mark) => h("span.badge.warn", mark)));
}

/** All that the status says is wrong. */
export function notes(t) {
  return [...new Set([t.message, ...(t.warnings ?? []), ...(t.gaps ?? [])])].filter(Boolean);
}

export function freshness(t) {
  if (t.stale) return h("span.warn", t.stale_seconds > 0 ? `${duration(t.stale_seconds)} stale` : "stale");
  if (t.state !== "live") return h("span.quiet", "not yet");
  return t.stale_seconds < 1 ? "current" : `${duration(t.stale_seconds)} behind`;
}

export function lakeStatus({ lake }) {
  if (!lake) return "–";
  if (lake.stopped || lake.error) return h("span.bad", lake.stopped ? "stopped" : "failing");
  if (!lake.rolled_at) return h("span.quiet", "not rolled yet");
  return h(lake.at_risk ? "span.warn" : "span", lake.behind_offsets || lake.behind_seconds ? `${duration(lake.behind_seconds)} behind` : "caught up");
}

export function progress({ backfill, lag }) {
  if (!backfill) return null;
  const left = backfill.secondsLeft == null ? `${count(lag)} offsets to go` : `about ${duration(backfill.secondsLeft)} left`;
  return h(".progress.small.quiet", h("progress", { value: backfill.share, "aria-label": "Backfill" }), `${percent(backfill.share)} · ${left}`);
}

/** A line chart of the readings so far, from zero up. Values that are null are not known yet. */
export function chart(label, values) {
  const known = values.filter((value) => value != null);
  const top = Math.max(...known, 1) * 1.15;
  const points = known.map((value, i) => [(i / Math.max(known.length - 1, 1)) * keptReadings, 19 - (18 * value) / top]);
  const line = points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" ");
  const box = svg("svg", { class: "chart", viewBox: `0 0 ${keptReadings} 20`, preserveAspectRatio: "none", role: "img", "aria-label": label });
  if (known.length > 1) box.append(svg("path", { d: `M0,20 ${line} ${keptReadings},20z` }), svg("polyline", { points: line }));
  return box;
}

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** Each figure is [name, value, and a chart or a remark]. */
export function figures(list) {
  return h("dl.card.figures", list.map(([name, value, more]) => h(".figure", h("dt", name), h("dd.value", value), h("dd.small.quiet", more))));
}
