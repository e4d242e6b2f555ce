// Follows the tables' status, and remembers enough of it for rates and charts.
import { api } from "./api.js";

const pollMillis = 2000;
export const keptReadings = 60;
// Offsets move only with a commit, which comes every 5 seconds if there are records.
const quietSeconds = 8;
const rateSeconds = 10;
const paceSeconds = 30;

/** Gets a "change" event after each poll. Each table is its status, with readings, rate and backfill. */
export const live = Object.assign(new EventTarget(), { tables: [], nodes: [], error: null });

let run = 0;

/** Resolves after the first poll, and goes on until stop. */
export async function follow() {
  const mine = ++run;
  async function poll() {
    if (mine !== run) return;
    if (!document.hidden || !live.tables.length) {
      const answer = await api("tables", { signal: AbortSignal.timeout(15_000) }).catch((error) => error);
      if (mine !== run) return;
      take(answer);
    }
    setTimeout(poll, pollMillis);
  }
  await poll();
}

export function stop() {
  run++;
  Object.assign(live, { tables: [], nodes: [], error: null });
}

function take(answer) {
  live.error = answer instanceof Error ? answer : null;
  if (!live.error) {
    const before = new Map(live.tables.map((t) => [t.topic, t]));
    live.tables = answer.tables.map((t) => measured(t, before.get(t.topic), performance.now() / 1000));
    live.nodes = answer.nodes ?? [];
  }
  live.dispatchEvent(new Event("change"));
}

function measured(t, before, at) {
  // A view reads no records, and its offsets are snapshot ids.
  const offsets = ((!t.view && t.offsets) || []).reduce((sum, offset) => sum + Number(offset), 0);
  const earlier = before?.epoch === t.epoch && offsets >= before.readings.at(-1).offsets ? before.readings : [];
  const now = { at, offsets, lag: t.lag, rows: t.rows, moved: earlier.length > 0 && offsets !== earlier.at(-1).offsets };
  const readings = [...earlier.slice(1 - keptReadings), now];
  now.rate = rateOf(readings);
  return { ...t, readings, rate: now.rate, backfill: t.state === "backfilling" && backfillOf(t, readings) };
}

/** Measures from commit to commit, or the rate would jump with each. It is null until it is known. */
function rateOf(readings) {
  const now = readings.at(-1);
  const moves = readings.filter((r) => r.moved);
  const last = moves.at(-1);
  if (now.at - (last ?? readings[0]).at > quietSeconds) return 0;
  const first = moves.findLast((r) => last.at - r.at >= rateSeconds) ?? moves[0] ?? readings[0];
  if (first !== last) return last ? (last.offsets - first.offsets) / (last.at - first.at) : null;
  return last.at - readings[0].at > quietSeconds ? (last.offsets - readings[0].offsets) / quietSeconds : null;
}

/** The time left follows the fall of the lag, so it allows for what producers write meanwhile. */
function backfillOf(t, readings) {
  const now = readings.at(-1);
  const first = readings.find((r) => now.at - r.at <= paceSeconds && r.lag > 0) ?? now;
  const read = t.log_rows + t.rejects;
  return {
    share: read / Math.max(read + t.lag, 1),
    secondsLeft: first.lag > t.lag ? ((now.at - first.at) * t.lag) / (first.lag - t.lag) : null,
  };
}
