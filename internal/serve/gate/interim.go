package gate

import "net/http"

// TakesInterimAnswers reports whether a request may be sent 1xx answers that it has not asked for.
// HTTP/1.0 has none. A proxy may take one for the final answer, so none goes to a request that has passed a proxy.
func TakesInterimAnswers(r *http.Request) bool {
	has := func(header string) bool { return r.Header.Get(header) != "" }
	hasPassedProxy := has("Via") || has("Forwarded") || has("X-Forwarded-For")
	return r.ProtoAtLeast(1, 1) && !hasPassedProxy
}
