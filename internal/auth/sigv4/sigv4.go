// Package sigv4 checks AWS Signature Version 4, as S3 takes it: in the
// Authorization header, or in the query of a presigned URL.
//
// It does not compare a body with its signed hash, so it is only for requests
// whose bodies are ignored.
package sigv4

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	algorithm  = "AWS4-HMAC-SHA256"
	timeLayout = "20060102T150405Z"
	dateLayout = "20060102"

	// These bounds are S3's.
	maxSkew     = 15 * time.Minute
	maxValidity = 7 * 24 * time.Hour
)

// The reasons for refusing a signature.
var (
	ErrUnsigned  = errors.New("the request is not signed with AWS Signature Version 4")
	ErrMalformed = errors.New("the signature is malformed")
	ErrSkewed    = errors.New("the request's time is more than 15 minutes from the gateway's")
	ErrExpired   = errors.New("the presigned URL has expired")
)

// Signature is what a request claims, none of which is proved until MadeWith says so.
type Signature struct {
	KeyID, SessionToken string

	at       time.Time
	validity time.Duration // zero unless presigned
	scope    []string      // date, region, service, terminator
	signed   string        // the string to sign
	value    []byte
}

// fields are the parts of a signature, wherever the request carries them.
type fields struct {
	credential, headers, signature, date, token, payload string
	validity                                             time.Duration
}

// Parse reads the signature of a request that a server received. It goes by
// RequestURI, which stays as the client sent it when URL is rewritten.
func Parse(r *http.Request) (Signature, error) {
	target, err := url.ParseRequestURI(r.RequestURI)
	if err != nil {
		return Signature{}, malformed("its URL")
	}
	query, err := url.ParseQuery(target.RawQuery)
	if err != nil {
		return Signature{}, malformed("its query")
	}
	f, err := fromHeader(r.Header)
	if errors.Is(err, ErrUnsigned) {
		f, err = fromQuery(query)
		query.Del("X-Amz-Signature")
	}
	if err != nil {
		return Signature{}, err
	}

	s := Signature{SessionToken: f.token, validity: f.validity}
	credential := strings.Split(f.credential, "/")
	names := strings.Split(f.headers, ";")
	s.KeyID, s.scope = credential[0], credential[1:]
	if s.at, err = time.Parse(timeLayout, f.date); err != nil {
		return Signature{}, malformed("its date")
	}
	if s.value, err = hex.DecodeString(f.signature); err != nil {
		return Signature{}, malformed("its value")
	}
	// Any region is accepted, since the bucket has none.
	if len(s.scope) != 4 || s.scope[0] != s.at.Format(dateLayout) || s.scope[2] != "s3" || s.scope[3] != "aws4_request" {
		return Signature{}, malformed("its credential's scope")
	}
	if !slices.Contains(names, "host") || len(slices.Compact(slices.Sorted(slices.Values(names)))) != len(names) {
		return Signature{}, malformed("its list of headers, which must have host and repeat none")
	}
	canonical := strings.Join([]string{
		r.Method, target.EscapedPath(), canonicalQuery(query), canonicalHeaders(r, names), f.headers, f.payload,
	}, "\n")
	s.signed = strings.Join([]string{algorithm, f.date, strings.Join(s.scope, "/"), hash(canonical)}, "\n")
	return s, nil
}

func malformed(part string) error { return fmt.Errorf("%w in %s", ErrMalformed, part) }

func fromHeader(h http.Header) (fields, error) {
	list, ok := strings.CutPrefix(h.Get("Authorization"), algorithm+" ")
	if !ok {
		return fields{}, ErrUnsigned
	}
	parts := map[string]string{}
	for part := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		parts[name] = value
	}
	date := h.Get("X-Amz-Date")
	if at, err := http.ParseTime(h.Get("Date")); date == "" && err == nil {
		date = at.Format(timeLayout)
	}
	return fields{
		credential: parts["Credential"], headers: parts["SignedHeaders"], signature: parts["Signature"], date: date,
		token: h.Get("X-Amz-Security-Token"), payload: cmp.Or(h.Get("X-Amz-Content-Sha256"), hash("")),
	}, nil
}

func fromQuery(q url.Values) (fields, error) {
	if q.Get("X-Amz-Algorithm") != algorithm {
		return fields{}, ErrUnsigned
	}
	seconds, err := strconv.ParseUint(q.Get("X-Amz-Expires"), 10, 32)
	validity := time.Duration(seconds) * time.Second
	if err != nil || validity == 0 || validity > maxValidity {
		return fields{}, malformed("X-Amz-Expires, which must be from a second to a week")
	}
	return fields{
		credential: q.Get("X-Amz-Credential"), headers: q.Get("X-Amz-SignedHeaders"), signature: q.Get("X-Amz-Signature"),
		date: q.Get("X-Amz-Date"), token: q.Get("X-Amz-Security-Token"), validity: validity,
		payload: cmp.Or(q.Get("X-Amz-Content-Sha256"), "UNSIGNED-PAYLOAD"),
	}, nil
}

func canonicalQuery(query url.Values) string {
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	escaped := map[string][]string{}
	for name, values := range query {
		name = escape(name)
		for _, value := range values {
			escaped[name] = append(escaped[name], name+"="+escape(value))
		}
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(escaped)) {
		pairs = append(pairs, slices.Sorted(slices.Values(escaped[name]))...)
	}
	return strings.Join(pairs, "&")
}

func canonicalHeaders(r *http.Request, names []string) string {
	var lines strings.Builder
	for _, name := range names {
		value := strings.Join(r.Header.Values(name), ",")
		switch name { // net/http takes these out of Header
		case "host":
			value = r.Host
		case "transfer-encoding":
			value = strings.Join(r.TransferEncoding, ",")
		}
		lines.WriteString(name + ":" + strings.Join(strings.Fields(value), " ") + "\n")
	}
	return lines.String()
}

// CheckTime returns ErrSkewed or ErrExpired unless the signature is good at now.
func (s Signature) CheckTime(now time.Time) error {
	switch age := now.Sub(s.at); {
	case age < -maxSkew, s.validity == 0 && age > maxSkew:
		return ErrSkewed
	case s.validity > 0 && age > s.validity:
		return ErrExpired
	}
	return nil
}

// MadeWith reports whether the request was signed with the secret key.
func (s Signature) MadeWith(secret string) bool {
	key := []byte("AWS4" + secret)
	for _, part := range s.scope {
		key = mac(key, part)
	}
	return hmac.Equal(mac(key, s.signed), s.value)
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
