package api

import (
	_ "embed" // openapi.yaml
	"encoding/json"
	"net/http"
	"sync"

	"github.com/goccy/go-yaml"

	"github.com/frazil-io/frazil/internal/auth"
)

//go:embed openapi.yaml
var descriptionYAML []byte

var description = sync.OnceValues(func() (json.RawMessage, error) { return yaml.YAMLToJSON(descriptionYAML) })

func describe(w http.ResponseWriter, _ *http.Request, _ auth.Caller) error {
	text, err := description()
	Answer(w, text, err)
	return nil
}
