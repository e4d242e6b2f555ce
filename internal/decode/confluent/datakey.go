package confluent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/decode/encryption"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

// keyNotFoundCode is the registry's error code for a data key that it lacks, or whose key encryption key it lacks.
const keyNotFoundCode = 40470

// DataKey is an encryption.KeyStore. It also finds a key that is soft-deleted, as Confluent's consumers do.
func (r *Registry) DataKey(ctx context.Context, id encryption.KeyID) ([]byte, error) {
	var key struct {
		Encrypted []byte `json:"encryptedKeyMaterial"`
	}
	path := fmt.Sprintf("/dek-registry/v1/keks/%s/deks/%s/versions/%d",
		url.PathEscape(id.KeyName), url.PathEscape(id.Subject), id.Version)
	ctx = sr.WithParams(ctx, sr.RawParams(url.Values{"algorithm": {id.Algorithm}, "deleted": {"true"}}))
	err := r.client.api.Do(ctx, http.MethodGet, path, nil, &key)
	if err != nil {
		err = r.client.failure(err, []int{keyNotFoundCode})
	}
	if errors.Is(err, registry.ErrNotFound) {
		return nil, nil
	}
	return key.Encrypted, err
}

// DataKeySubjects returns the subjects under which a producer may have registered a record's data key, one
// for each of the serializers' strategies. usual is the topic's subject, and answered the one that the
// registry named for the record's schema. Many topics may share a schema, so that one tells only the context.
func DataKeySubjects(topic, usual, answered, recordName string) []string {
	subjects := []string{usual}
	if recordName != "" {
		subjects = append(subjects, topic+"-"+recordName, recordName)
	}
	if context, _ := splitSubject(answered); context != "" {
		for i := range subjects {
			subjects[i] = context + subjects[i]
		}
	}
	return subjects
}
