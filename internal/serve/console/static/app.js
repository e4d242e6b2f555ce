// Chooses the page from the URL's fragment, once the gateway has let the user in.
import { api, signOut } from "./api.js";
import { connectPage } from "./connect.js";
import { fill, h, problem } from "./dom.js";
import { follow, live, stop } from "./live.js";
import { overview } from "./overview.js";
import { session } from "./session.js";
import { signInPage } from "./signin.js";
import { sqlPage } from "./sql.js";
import { tablePage } from "./table.js";

const [main, sections, account, outage, unfinished] = ["page", "sections", "account", "outage", "unfinished"]
  .map((id) => document.getElementById(id));

let gateway = null; // what it says of itself, while the user is let in
let leaving = new AbortController();

function path() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** A page has a title and its parts, and an update if it follows the status. */
function choose([section, table, tab], signal) {
  if (section === "sql") return sqlPage(signal, table);
  if (section === "connect") return connectPage(gateway, table);
  return section === "tables" && table ? tablePage(table, tab) : overview();
}

function show() {
  leaving.abort();
  leaving = new AbortController();
  const { title, parts, update } = choose(path(), leaving.signal);
  document.title = `${title} · Frazil`;
  fill(main, parts);
  if (update) {
    update();
    live.addEventListener("change", update, { signal: leaving.signal });
  }
  const links = [...sections.children];
  const current = links.find((link) => link.hash === `#/${path()[0]}`) ?? links[0];
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
}

async function enter() {
  const { signal } = session.requests;
  try {
    const about = await api("gateway");
    session.expiresAt = Date.now() + Number(about.expires_in_ms ?? Infinity);
    await follow();
    signal.throwIfAborted();
    gateway = about;
  } catch (error) {
    if (!signal.aborted) fill(main, problem(error.message), h("p", h("button", { onclick: enter }, "Try again")));
    return;
  }
  sections.hidden = false;
  const leave = h("button", { onclick: () => signOut(showUnfinished) }, "Sign out");
  fill(account, h("span.roomy", gateway.version), gateway.caller && [h("b.roomy", gateway.caller), leave]);
  show();
}

function showUnfinished(error) {
  const text = error
    ? `Signing out has not finished, so the token may still work. ${error.message} Trying again while this is open…`
    : "";
  if (unfinished.textContent !== text) unfinished.textContent = text;
  unfinished.hidden = !error;
}

session.addEventListener("end", ({ detail }) => {
  gateway = null;
  leaving.abort();
  stop();
  sections.hidden = outage.hidden = true;
  document.title = "Frazil";
  fill(account);
  fill(main, signInPage(detail, enter)).querySelector("input").focus();
});

live.addEventListener("change", () => {
  const text = live.error ? `${live.error.message} What is shown is from before. Trying again…` : "";
  if (outage.textContent !== text) outage.textContent = text;
  outage.hidden = !text;
});

addEventListener("hashchange", () => {
  if (!gateway) return;
  const fromTabs = document.activeElement.closest(".tabs");
  show();
  if (!fromTabs) scrollTo(0, 0);
  (main.querySelector(fromTabs ? ".tabs [aria-current]" : "textarea") ?? main).focus({ preventScroll: true });
});

enter();
