// Package apicuriotest is a stand-in for Apicurio Registry's own API, for tests.
package apicuriotest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Entry is version 1 of an artifact in the default group.
type Entry struct {
	Artifact            string
	GlobalID, ContentID int
	Text                string
	// References maps the names in Text to artifacts.
	References map[string]string
}

// Registry is an http.Handler that serves one version of the API, "v2" or "v3".
type Registry struct {
	Version string
	Entries []Entry
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	path, served := strings.CutPrefix(request.URL.Path, "/apis/registry/"+r.Version)
	switch {
	case !served:
		http.Error(w, `{"error_code":404,"name":"NotFoundException"}`, http.StatusNotFound)
	case !r.serveEntry(w, path):
		http.Error(w, `{"error_code":404,"name":"ArtifactNotFoundException"}`, http.StatusNotFound)
	}
}

func (r *Registry) serveEntry(w io.Writer, path string) (found bool) {
	for _, e := range r.Entries {
		global, content := fmt.Sprint("/ids/globalIds/", e.GlobalID), fmt.Sprint("/ids/contentIds/", e.ContentID)
		version := "/groups/default/artifacts/" + e.Artifact + "/versions/1"
		versionText := version
		if r.Version == "v3" {
			versionText += "/content"
		}
		switch path {
		case global, content, versionText:
			_, _ = io.WriteString(w, e.Text)
			return true
		case global + "/references", content + "/references", version + "/references":
			references := []map[string]string{}
			for name, artifact := range e.References {
				references = append(references, map[string]string{"name": name, "artifactId": artifact, "version": "1"})
			}
			_ = json.NewEncoder(w).Encode(references)
			return true
		}
	}
	return false
}
