package catalog

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/iceberg"
	"github.com/frazil-io/frazil/internal/serve/s3"
)

// placeholderKey stands for keys where the S3 endpoint checks none. A client
// that is given none goes looking for its own.
const placeholderKey = "frazil"

const expiryKey = "s3.session-token-expires-at-ms"

func (s *server) loadCredentials(w http.ResponseWriter, r request) error {
	ns, name := r.table()
	t, ok := s.tables.Table(name)
	if !ok {
		noSuchTable(w, r)
		return nil
	}
	// Java refuses renewed keys that do not say when they expire, placeholders too.
	settings := s.storageSettings(r)
	settings[expiryKey] = cmp.Or(settings[expiryKey], millis(time.Now().Add(time.Hour)))
	s.gate.Audit(r.Request, r.caller, "keys", slog.String("table", ns.String()+"."+name))
	served := s.objects.Iceberg(t.ID(), ns, r.version)
	reply(w, http.StatusOK, object{"storage-credentials": credentials(served, settings)})
	return nil
}

// storageSettings returns what a client needs to read the table's files. Engines
// differ in the key that they take the region from, and Trino ignores keys that
// come without a session token.
func (s *server) storageSettings(r request) map[string]string {
	settings := map[string]string{
		"s3.endpoint":          s.endpoint(r),
		"s3.path-style-access": "true",
		"s3.region":            s3.Region,
		"client.region":        s3.Region,
	}
	keys := auth.Keys{ID: placeholderKey, Secret: placeholderKey, SessionToken: placeholderKey}
	if authority := s.gate.Authority(); authority != nil {
		ns, name := r.table()
		keys = authority.Vend(r.caller, name)
		settings[expiryKey] = millis(keys.Expires)
		// Java resolves this against the catalog's address, so it holds behind a proxy.
		settings["client.refresh-credentials-endpoint"] = fmt.Sprintf("%s/namespaces/%s/tables/%s/credentials",
			strings.TrimPrefix(r.prefix, "/"), ns, name)
	}
	settings["s3.access-key-id"] = keys.ID
	settings["s3.secret-access-key"] = keys.Secret
	settings["s3.session-token"] = keys.SessionToken
	return settings
}

func millis(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }

func (s *server) endpoint(r request) string {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	url := cmp.Or(s.advertise, scheme+r.Host)
	if r.from("clickhouse") {
		// It cuts the endpoint off the table's URL, and looks for the metadata in
		// the wrong place if that leaves a slash in front of the bucket.
		url += "/"
	}
	return url
}

func credentials(t iceberg.Table, settings map[string]string) []object {
	return []object{{"prefix": t.Location, "config": settings}}
}
