// JSON in which no number is rounded.

/** A number that JavaScript would not print exactly as it came. */
export class Exact {
  constructor(text) {
    this.text = text;
  }

  toString() {
    return this.text;
  }
}

/** An object, with its members in their order. JavaScript's own moves names such as "7" to the front. */
class Members extends Map {}

const token = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s{}[\],:"]+/g;

/** Reads what the gateway wrote. Whatever is under a member called rows is users' data. */
export function parse(text) {
  const tokens = text.matchAll(token);
  const next = () => tokens.next().value[0];
  function value(first, data) {
    if (first === "[") {
      const list = [];
      for (let t = next(); t !== "]"; t = next()) list.push(value(t, data));
      return list;
    }
    if (first === "{") {
      const members = [];
      for (let t = next(); t !== "}"; t = next()) {
        const name = JSON.parse(t);
        members.push([name, value(next(), data || name === "rows")]);
      }
      return data ? new Members(members) : Object.fromEntries(members);
    }
    const plain = JSON.parse(first);
    return typeof plain === "number" && String(plain) !== first ? new Exact(first) : plain;
  }
  return value(next(), false);
}

/** Formats a value as JSON: on one line, or on many if margin is a line break. */
export function formatJSON(value, margin = "") {
  const inner = margin && `${margin}  `;
  const wrap = (open, parts, close) => (parts.length ? open + inner + parts.join(`,${inner || " "}`) + margin + close : open + close);
  if (Array.isArray(value)) return wrap("[", value.map((part) => formatJSON(part, inner)), "]");
  if (value instanceof Members) return wrap("{", [...value].map(([name, part]) => `${JSON.stringify(name)}: ${formatJSON(part, inner)}`), "}");
  return value instanceof Exact ? value.text : JSON.stringify(value);
}
