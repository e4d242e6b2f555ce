// Package console serves the web console, and the routes that let a person look
// into a table. The page is plain files that hold no data: it asks the JSON API
// for everything, as the user who signs in.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"path"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/serve/gate"
)

//go:embed static
var static embed.FS

//go:embed refused.html
var refusedText string

var refusedPage = template.Must(template.New("").Parse(refusedText))

// policy lets the page reach only its own gateway. With Trusted Types on, and
// no policy to make one, a browser refuses to take any string for markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes is by extension. The system's own list may be wrong about scripts.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8",
	".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

func registerPage(g *gate.Gate) {
	pages := gate.Protocol{Refuse: refuse}
	g.HandleOpen("GET /{$}", pages, func(w http.ResponseWriter, r *http.Request, _ auth.Caller) error {
		serveFile(w, r, "index.html")
		return nil
	})
	g.HandleOpen("GET /console/{file}", pages, func(w http.ResponseWriter, r *http.Request, _ auth.Caller) error {
		serveFile(w, r, r.PathValue("file"))
		return nil
	})
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	contents, err := static.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	setHeaders(w, path.Ext(name))
	w.Header().Set("ETag", fmt.Sprintf(`"%.16x"`, sha256.Sum256(contents)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(contents))
}

func setHeaders(w http.ResponseWriter, extension string) {
	h := w.Header()
	h.Set("Content-Type", contentTypes[extension])
	h.Set("Content-Security-Policy", policy)
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-cache")
}

// refuse is mostly seen by someone who followed a link from a wiki or an alert,
// which the gate takes for any other request from another site. Its page offers
// a link of the gateway's own.
func refuse(w http.ResponseWriter, r *http.Request, why error) {
	setHeaders(w, ".html")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(gate.Status(why))
	site := r.Header.Get("Sec-Fetch-Site")
	linked := site == "cross-site" || site == "same-site" || site == "" && r.Referer() != ""
	_ = refusedPage.Execute(w, struct { // the client has gone
		Linked bool
		Reason string
	}{linked, why.Error()})
}
