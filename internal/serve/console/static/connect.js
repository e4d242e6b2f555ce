// The page of snippets, filled in for this gateway.
import { fill, h, select } from "./dom.js";
import { engines } from "./engines.js";
import { live } from "./live.js";

export function connectPage(gateway, table) {
  const names = live.tables.filter((t) => t.cause !== "name_clash").map((t) => t.name);
  const choice = {
    url: gateway.advertise ?? new URL(".", location).href.replace(/\/$/, ""),
    table: names.includes(table) ? table : (names[0] ?? "orders"),
    warehouse: "v2",
    id: gateway.caller?.startsWith("oidc:") ? "YOUR_CLIENT_ID" : gateway.caller,
  };
  const cards = h(".stack");
  const draw = () => fill(cards, Object.entries(engines(choice)).map(([engine, steps]) =>
    h("section.card.engine", h("h2", engine), h("div", steps.map(step)))));
  const chooser = (label, name, options) => h("label.row.quiet", label, select(label, options, choice[name], (value) => {
    choice[name] = value;
    draw();
  }));
  return {
    title: "Connect",
    parts: [
      h(".row", h("h1", "Connect"), h(".row.end", names.length > 0 && chooser("Table", "table", names), chooser("Iceberg", "warehouse", ["v2", "v3"]))),
      h("p.quiet", "Engines read the Iceberg REST catalog at ", h("code", choice.url), " with their stock support.",
        choice.id && " Put your client's secret in place of YOUR_SECRET."),
      draw(),
    ],
  };
}

function step([what, code]) {
  const pre = h("pre", code);
  async function copy({ target }) {
    try {
      await navigator.clipboard.writeText(code);
      target.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(pre); // over plain HTTP a page has no clipboard
      target.textContent = "Selected";
    }
    setTimeout(() => (target.textContent = "Copy"), 1500);
  }
  return h(".snippet", h(".row.small.quiet", what, h("button.end", { onclick: copy }, "Copy")), pre);
}
