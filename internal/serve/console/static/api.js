// Talks to the gateway. The token lives in this module alone, and so ends with the page.
import { parse } from "./json.js";

let token = "";

/** Gets a "lapse" event when the gateway wants a credential. */
export const session = new EventTarget();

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
  const sent = token;
  const headers = { ...(sent && { Authorization: `Bearer ${sent}` }), ...(body && { "Content-Type": "application/json" }) };
  try {
    return await request(`api/v1/${path}`, { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body), signal });
  } catch (error) {
    if (error.status === 401 && sent === token) {
      token = "";
      session.dispatchEvent(new CustomEvent("lapse", { detail: sent && error.message }));
    }
    throw error;
  }
}

export function tableAPI(table, route, options) {
  return api(`tables/${encodeURIComponent(table)}/${route}`, options);
}

export async function signIn(id, secret) {
  const body = new URLSearchParams({ grant_type: "client_credentials", client_id: id, client_secret: secret });
  token = (await request("v1/oauth/tokens", { method: "POST", body })).access_token;
}

export function useToken(text) {
  if (!/^[!-~]+$/.test(text.trim())) throw new Error("A token is one run of ASCII, with no spaces.");
  token = text.trim();
}
