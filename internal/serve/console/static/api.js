// Talks to the gateway, as the user who is signed in.
import { parse } from "./json.js";
import { endSession, session } from "./session.js";

async function request(path, options) {
  let response, text;
  try {
    response = await fetch(path, { ...options, cache: "no-store" });
    text = await response.text();
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The gateway does not answer, or broke off its answer.");
  }
  let body;
  try {
    body = parse(text);
  } catch {
    body = null;
  }
  if (response.ok && body) return body;
  const message = body?.error_description ?? body?.error ?? `The gateway answered ${response.status}, and not in JSON.`;
  throw Object.assign(new Error(message), { status: response.status });
}

/** GETs a path below /api/v1, or POSTs the body to it. */
export async function api(path, { body, signal } = {}) {
  const { token, requests } = session;
  const headers = { ...(token && { Authorization: `Bearer ${token}` }),
    ...(body && { "Content-Type": "application/json" }) };
  try {
    const answer = await request(`api/v1/${path}`, {
      method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body),
      signal: AbortSignal.any([requests.signal, signal].filter(Boolean)),
    });
    requests.signal.throwIfAborted();
    return answer;
  } catch (error) {
    if (error.status === 401 && token === session.token) endSession(token && error.message);
    throw error;
  }
}

export function tableAPI(table, route, options) {
  return api(`tables/${encodeURIComponent(table)}/${route}`, options);
}

export async function signIn(id, secret) {
  const body = new URLSearchParams({ grant_type: "client_credentials", client_id: id, client_secret: secret });
  const answer = await request("v1/oauth/tokens", { method: "POST", body, signal: session.requests.signal });
  session.token = answer.access_token;
}

export function useToken(text) {
  if (!/^[!-~]+$/.test(text.trim())) throw new Error("A token is one run of ASCII, with no spaces.");
  session.token = text.trim();
}

// Another tab may have a token of the same session. Each asks the gateway, so no token is passed around.
const otherTabs = new BroadcastChannel("frazil sign-outs");
otherTabs.addEventListener("message", () => session.token && api("gateway").catch(() => {}));

const retryMillis = 2000;

/** Ends the session here at once, and then at the gateway. onFailure gets each error, and null in the end. */
export async function signOut(onFailure) {
  const headers = { Authorization: `Bearer ${session.token}` };
  endSession();
  for (;;) {
    // With keepalive, the request outlives a tab that is closed straight away.
    const error = await request("api/v1/sign-out", { method: "POST", headers, keepalive: true })
      .then(() => null, (error) => error);
    otherTabs.postMessage(null);
    if (!error || error.status === 401) return onFailure(null);
    onFailure(error);
    await new Promise((resolve) => setTimeout(resolve, retryMillis));
  }
}
