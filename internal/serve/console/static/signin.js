// The form for a gateway with authentication.
import { signIn, useToken } from "./api.js";
import { fill, h, problem } from "./dom.js";

/** why is the reason that the last token was refused, if there was one. done is called with a new token in place. */
export function signInPage(why, done) {
  const failure = h("div", { hidden: !why }, why && problem(why));
  const field = (label, attributes) => h("label", label, h("input", { required: true, autocapitalize: "off", ...attributes }));
  const form = (act, ...children) => h("form", {
    async onsubmit(event) {
      event.preventDefault();
      try {
        await act(...[...event.target.querySelectorAll("input")].map((input) => input.value));
        done();
      } catch (error) {
        fill(failure, problem(error.message)).hidden = false;
      }
    },
  }, children);
  return h("section.card.gate", h("h1", "Sign in"), failure,
    form(signIn,
      field("Client id", { autocomplete: "username" }),
      field("Secret", { type: "password", autocomplete: "current-password" }),
      h("button.primary", "Sign in")),
    h("details", h("summary", "Use a token instead"),
      form(useToken, field("Bearer token", { type: "password", autocomplete: "off" }), h("button", "Use the token"))),
    h("p.small.quiet", "This page keeps your token in memory only, and forgets it when you reload or leave. ",
      "Sign out also ends the token."));
}
