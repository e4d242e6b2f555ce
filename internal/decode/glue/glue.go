// Package glue reads records in the framing of the AWS Glue Schema Registry, which names each
// record's schema by the UUID of a schema version.
package glue

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/frazil-io/frazil/internal/decode/avro"
	"github.com/frazil-io/frazil/internal/decode/jsonschema"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/protobuf"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

// The framing is a version, a byte that says whether the payload is compressed with zlib, and the UUID.
const (
	version      = 3
	uncompressed = 0
	compressed   = 5
	uuidAt       = 2
	frameBytes   = uuidAt + 16
)

// Framed reports whether data starts as Glue's framing does.
func Framed(data []byte) bool {
	return len(data) >= frameBytes && data[0] == version && (data[1] == uncompressed || data[1] == compressed)
}

// SurelyFramed is Framed, if the UUID is also of the random kind that Glue gives out. One in two
// million binary keys starts so by chance.
func SurelyFramed(data []byte) bool {
	const random = 4
	return Framed(data) && uuid.UUID(data[uuidAt:]).Version() == random &&
		uuid.UUID(data[uuidAt:]).Variant() == uuid.RFC4122
}

// Cut splits framed data into the id and the payload.
func Cut(data []byte) (id registry.ID, payload []byte, isZlib bool) {
	id = registry.ID{Kind: "Glue's schema version", UUID: [16]byte(data[uuidAt:]), IsUUID: true}
	return id, data[frameBytes:], data[1] == compressed
}

// Options say how to reach Glue.
type Options struct {
	// Prepare gives a request its URL, and signs it and its body. Its error must hold no secret.
	Prepare func(request *http.Request, body []byte) error
	// TLS and MaxLag are as in registry.Options.
	TLS    *tls.Config
	MaxLag time.Duration
}

// Registry finds the plans of records. It is safe for concurrent use.
type Registry struct {
	prepare func(*http.Request, []byte) error
	http    registry.Client
	schemas *registry.Cache
}

// New returns a registry. It sends no request.
func New(o Options) *Registry {
	r := &Registry{prepare: o.Prepare, http: registry.NewClient(registry.Options{TLS: o.TLS})}
	r.schemas = registry.NewCache(r.compile, r.http.Reconnect, o.MaxLag)
	return r
}

// UseCredentials is as in registry.Client. The schemas that have been fetched are kept.
func (r *Registry) UseCredentials(o registry.Options) { r.http.UseCredentials(o) }

// Plan returns the plan for a payload that has been inflated, and the bytes that it reads.
// If Glue does not know the id, Plan may wait for up to MaxLag in case it learns of it.
func (r *Registry) Plan(
	ctx context.Context, c *registry.Cursor, id registry.ID, payload []byte, timestampMillis int64,
) (*plan.Plan, []byte, error) {
	found, err := r.schemas.Find(ctx, c, id, timestampMillis)
	switch {
	case err != nil:
		return nil, nil, err
	case found.Messages != nil:
		return found.Messages.PlanByRank(payload)
	default:
		return found.Plan, payload, nil
	}
}

var formats = map[string]string{"AVRO": avro.Format, "JSON": jsonschema.Format, "PROTOBUF": protobuf.Format}

var errFormat = errors.New("its data format is not AVRO, JSON or PROTOBUF")

// schemaVersion is the answer to GetSchemaVersion, or an error of the API.
type schemaVersion struct {
	SchemaDefinition, DataFormat string
	VersionNumber                int64
	ErrorType                    string `json:"__type"`
}

func (r *Registry) compile(ctx context.Context, name registry.Name) (*registry.Schema, error) {
	found, err := r.getSchemaVersion(ctx, name.ID)
	if err != nil {
		return nil, err
	}
	source := registry.Source{
		Format: formats[found.DataFormat], Text: found.SchemaDefinition, Version: found.VersionNumber,
	}
	if source.Format == "" {
		return nil, errFormat
	}
	return source.Compile()
}

func (r *Registry) getSchemaVersion(ctx context.Context, id registry.ID) (found schemaVersion, err error) {
	body := fmt.Appendf(nil, `{"SchemaVersionId":%q}`, id.Text())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/", bytes.NewReader(body))
	if err == nil {
		request.Header.Set("Content-Type", "application/x-amz-json-1.1")
		request.Header.Set("X-Amz-Target", "AWSGlue.GetSchemaVersion")
		err = r.prepare(request, body)
	}
	if err != nil {
		return found, registry.Unavailable("AWS Glue", err.Error())
	}
	answer, err := r.http.Send(request)
	if err != nil {
		return found, err
	}
	if json.Unmarshal(answer.Body, &found) == nil && answer.Status == http.StatusOK && found.SchemaDefinition != "" {
		return found, nil
	}
	errorType := cmp.Or(answer.Header.Get("X-Amzn-Errortype"), found.ErrorType)
	return found, failure(request.URL.Host, answer.Status, errorType)
}

const checkCredentials = "check the AWS credentials and --glue-endpoint"

// advice is for the API's errors by name. Nothing else of an answer is quoted, since it may echo the request.
var advice = map[string]string{
	"AccessDeniedException":               "allow glue:GetSchemaVersion to these credentials",
	"UnrecognizedClientException":         checkCredentials,
	"ExpiredTokenException":               checkCredentials,
	"MissingAuthenticationTokenException": checkCredentials,
	"InvalidSignatureException":           checkCredentials + ", and also the clock and --glue-region",
	"ThrottlingException":                 "it will be asked again",
}

// failure classifies an answer that holds no schema. An error's type may be written as namespace#Name:URL.
func failure(host string, status int, errorType string) error {
	name, _, _ := strings.Cut(errorType[strings.IndexByte(errorType, '#')+1:], ":")
	switch {
	case name == "EntityNotFoundException":
		return fmt.Errorf("%w; check --glue-region and the credentials' account", registry.ErrNotFound)
	case advice[name] != "":
		return registry.Unavailable(host, fmt.Sprintf("it answered %s: %s", name, advice[name]))
	case status >= http.StatusInternalServerError:
		return registry.Refused(host, status)
	default:
		return fmt.Errorf("%w; if that server is not Glue, set --glue-endpoint", registry.Refused(host, status))
	}
}
