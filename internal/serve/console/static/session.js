// Holds all that belongs to the user who is signed in. It is in memory alone, and ends in one step.

/** Gets an "end" event, whose detail is what to tell the next user, if anything. */
export const session = Object.assign(new EventTarget(), {
  token: "",
  /** What a page remembers for its next visit, such as a query. No module keeps such a thing itself. */
  kept: {},
  /** Is aborted when the session ends, and with it every request under way. */
  requests: new AbortController(),
  /** When the token expires, by this machine's clock. */
  expiresAt: Infinity,
});

export function endSession(why) {
  session.requests.abort();
  Object.assign(session, { token: "", kept: {}, requests: new AbortController(), expiresAt: Infinity });
  session.dispatchEvent(new CustomEvent("end", { detail: why }));
}

// The gateway would say so too, but it may be unreachable, and a hidden page does not ask it.
function checkExpiry() {
  if (Date.now() >= session.expiresAt) endSession("Your token has expired.");
}
setInterval(checkExpiry, 250);
document.addEventListener("visibilitychange", checkExpiry);

// A browser may keep a page that is left, and bring it back as it was to anyone who presses Back.
addEventListener("pagehide", () => {
  const halfTypedSecret = document.querySelector("input[type=password]");
  if (session.token || halfTypedSecret) endSession();
});
