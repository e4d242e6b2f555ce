package reader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// Files are fetched with the client of WithClient, which the library's own S3 support would not use.
func init() {
	icebergio.Register("s3", func(ctx context.Context, _ *url.URL, settings map[string]string) (icebergio.IO, error) {
		return bucket{ctx, settings}, nil
	})
}

// bucket fetches whole objects with the settings that the catalog vended.
type bucket struct {
	ctx      context.Context
	settings map[string]string
}

func (b bucket) Open(location string) (icebergio.File, error) {
	address := b.settings["s3.endpoint"] + "/" + strings.TrimPrefix(location, "s3://")
	request, err := http.NewRequestWithContext(b.ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if err := b.sign(request); err != nil {
		return nil, err
	}
	response, err := clientOf(b.ctx).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("get %s: %s: %s", location, response.Status, body)
	}
	return object{bytes.NewReader(body)}, nil
}

func (b bucket) sign(request *http.Request) error {
	const payload = "UNSIGNED-PAYLOAD"
	request.Header.Set("X-Amz-Content-Sha256", payload)
	keys := aws.Credentials{
		AccessKeyID: b.settings["s3.access-key-id"], SecretAccessKey: b.settings["s3.secret-access-key"],
		SessionToken: b.settings["s3.session-token"],
	}
	return v4.NewSigner().SignHTTP(b.ctx, keys, request, payload, "s3", b.settings["s3.region"], time.Now(),
		func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
}

func (bucket) Remove(string) error { return errors.ErrUnsupported }

// object is a fetched object. It is its own fs.FileInfo.
type object struct{ *bytes.Reader }

func (o object) Stat() (fs.FileInfo, error) { return o, nil }
func (object) Close() error                 { return nil }
func (object) Name() string                 { return "" }
func (object) Mode() fs.FileMode            { return 0 }
func (object) ModTime() time.Time           { return time.Time{} }
func (object) IsDir() bool                  { return false }
func (object) Sys() any                     { return nil }
