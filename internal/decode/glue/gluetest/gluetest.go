// Package gluetest is a stand-in for the AWS Glue Schema Registry, for tests. It does not check signatures.
package gluetest

import (
	"encoding/json"
	"net/http"
)

// Version is a schema version. Its DataFormat is AVRO, JSON or PROTOBUF.
type Version struct{ DataFormat, SchemaDefinition string }

// Registry is an http.Handler that has versions by their UUIDs.
type Registry map[string]Version

func (r Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var asked map[string]string
	if request.Method != http.MethodPost || request.Header.Get("X-Amz-Target") != "AWSGlue.GetSchemaVersion" ||
		json.NewDecoder(request.Body).Decode(&asked) != nil {
		http.Error(w, `{"__type":"UnknownOperationException"}`, http.StatusBadRequest)
		return
	}
	version, found := r[asked["SchemaVersionId"]]
	if !found {
		http.Error(w, `{"__type":"EntityNotFoundException"}`, http.StatusBadRequest)
		return
	}
	_ = json.NewEncoder(w).Encode(version)
}
