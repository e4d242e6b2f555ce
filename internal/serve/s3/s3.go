// Package s3 serves a bucket of objects by the part of S3's protocol that
// Iceberg readers use: GetObject, HeadObject, HeadBucket and GetBucketLocation,
// in path style or virtual-hosted.
package s3

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/serve/objects"
)

// Region is the region that the bucket claims. Clients want one, and any will do.
const Region = "us-east-1"

// lastModified is the same for every object. None ever changes, and the time of
// the commit behind one may expire while the object is still in use.
const lastModified = "Wed, 01 Jan 2025 00:00:00 GMT"

// maxWriteBytes is how much of a write is read in order to refuse it.
const maxWriteBytes = 64 << 20

// Register adds a read-only endpoint of the bucket, at and under /<bucket>.
func Register(g *gate.Gate, store *objects.Store) {
	g.Subdomain(store.Bucket())
	bucket, reads := "/"+store.Bucket(), gate.Protocol{Identify: identify, Refuse: refuse}
	reads.TableOf = func(r *http.Request) string { return objects.TableOf(r.PathValue("key")) }
	g.Handle("GET "+bucket, reads, getBucket)
	g.Handle("GET "+bucket+"/{$}", reads, getBucket)
	g.Handle("GET "+bucket+"/{key...}", reads, func(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
		key := r.PathValue("key")
		err := caller.Check(auth.Read, objects.TableOf(key))
		if err == nil {
			getObject(w, r, store, key)
		}
		return err
	})
	writes := gate.Protocol{Identify: identify, Refuse: refuse, MaxBodyBytes: maxWriteBytes}
	for _, method := range []string{http.MethodPut, http.MethodPost, http.MethodDelete} {
		g.Handle(method+" "+bucket, writes, refuseWrite)
		g.Handle(method+" "+bucket+"/", writes, refuseWrite)
	}
}

var errNoListing = failure.New(failure.Forbidden,
	"not allowed: Frazil's bucket cannot be listed: load a table through the catalog to find its files")

func getBucket(w http.ResponseWriter, r *http.Request, _ auth.Caller) error {
	w.Header().Set("X-Amz-Bucket-Region", Region)
	switch {
	case r.Method == http.MethodHead:
	case r.URL.Query().Has("location"):
		w.Header().Set("Content-Type", "application/xml")
		// An empty constraint is how S3 says us-east-1.
		_, _ = io.WriteString(w, xml.Header+`<LocationConstraint xmlns="http://s3.amazonaws.com/doc/2006-03-01/"/>`)
	default:
		return errNoListing
	}
	return nil
}

func refuseWrite(_ http.ResponseWriter, r *http.Request, _ auth.Caller) error {
	// A client that is still sending when the connection closes reports that, and
	// not the refusal. One that asked whether to send has sent nothing.
	if r.Header.Get("Expect") == "" {
		_, _ = io.Copy(io.Discard, r.Body)
	}
	return gate.ErrReadOnly
}

func getObject(w http.ResponseWriter, r *http.Request, store *objects.Store, key string) {
	object, err := store.Open(r.Context(), key)
	if err != nil {
		failOpen(w, r, err)
		return
	}
	defer object.Close()

	// The suffix marks an upload in parts, so that no client takes the tag for an MD5.
	etag := fmt.Sprintf(`"%08x%024x-1"`, object.Checksum, object.Size)
	w.Header().Set("ETag", etag)
	w.Header().Set("Last-Modified", lastModified)
	w.Header().Set("Accept-Ranges", "bytes")
	switch ifMatch := r.Header.Get("If-Match"); {
	case ifMatch != "" && !matches(ifMatch, etag):
		fail(w, r, http.StatusPreconditionFailed, "PreconditionFailed", "The object's ETag is "+etag)
	case matches(r.Header.Get("If-None-Match"), etag):
		w.WriteHeader(http.StatusNotModified)
	default:
		send(w, r, object)
	}
}

// matches reports whether a list of tags has the tag. S3 accepts tags without their quotes too.
func matches(list, etag string) bool {
	return list == "*" || strings.Contains(list, strings.Trim(etag, `"`))
}

func send(w http.ResponseWriter, r *http.Request, object objects.Object) {
	start, end, ranged := parseRange(r.Header.Get("Range"), object.Size)
	if start >= end {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes */%d", object.Size))
		fail(w, r, http.StatusRequestedRangeNotSatisfiable, "InvalidRange",
			fmt.Sprintf("The object has %d bytes", object.Size))
		return
	}
	if _, err := object.Seek(start, io.SeekStart); err != nil {
		fail(w, r, http.StatusInternalServerError, "InternalError", err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(end-start, 10))
	if ranged {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, end-1, object.Size))
		w.WriteHeader(http.StatusPartialContent)
	}
	if r.Method != http.MethodHead {
		// Readers often hang up midway. After any other failure the body is short
		// of its stated length, which the client sees.
		_, _ = io.CopyN(w, object.ReadSeekCloser, end-start)
	}
}

// parseRange returns the bytes from start up to end that a Range header asks
// for, which are none if it lies outside the object. Like S3, it answers a
// header that is malformed or has several ranges with the whole object.
func parseRange(header string, size int64) (start, end int64, ranged bool) {
	spec, isBytes := strings.CutPrefix(header, "bytes=")
	from, to, isRange := strings.Cut(spec, "-")
	first, hasFirst := parseOffset(from)
	last, hasLast := parseOffset(to)
	switch {
	case !isBytes || !isRange:
	case from == "" && hasLast:
		return max(size-last, 0), size, true
	case hasFirst && to == "":
		return first, size, true
	case hasFirst && hasLast && first <= last:
		return first, min(last, size-1) + 1, true
	}
	return 0, size, false
}

// parseOffset reads a number. One that is too large counts as the largest.
func parseOffset(text string) (int64, bool) {
	n, _ := strconv.ParseUint(text, 10, 63)
	return int64(n), text != "" && strings.Trim(text, "0123456789") == ""
}

// failOpen answers a request for an object that cannot be opened.
func failOpen(w http.ResponseWriter, r *http.Request, err error) {
	switch {
	case errors.Is(err, objects.ErrNoObject):
		fail(w, r, http.StatusNotFound, "NoSuchKey",
			"No such file. If its snapshot has passed the table's history, load the table again")
	case errors.Is(err, failure.Unavailable):
		refuse(w, r, err)
	default:
		fail(w, r, http.StatusInternalServerError, "InternalError", err.Error())
	}
}

// errorBody is S3's form of an error.
type errorBody struct {
	XMLName                 xml.Name `xml:"Error"`
	Code, Message, Resource string
}

func fail(w http.ResponseWriter, r *http.Request, status int, code, message string) {
	body, _ := xml.Marshal(errorBody{Code: code, Message: message, Resource: r.URL.Path}) // strings always encode
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_, _ = w.Write(append([]byte(xml.Header), body...))
}
