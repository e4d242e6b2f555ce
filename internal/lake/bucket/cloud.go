package bucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

// An upload holds this many parts of this size in memory.
const (
	partBytes   = 8 << 20
	partsAtOnce = 2
)

// cloud is a bucket in an object store.
type cloud struct {
	blobs *blob.Bucket
}

func openCloud(ctx context.Context, u *url.URL) (Bucket, error) {
	driver, query := url.URL{Scheme: u.Scheme, Host: u.Host}, u.Query()
	fill := func(name, value string) { query.Set(name, cmp.Or(query.Get(name), value)) }
	if prefix := strings.Trim(u.Path, "/"); prefix != "" {
		query.Set("prefix", prefix+"/")
	}
	switch endpoint := cmp.Or(query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")); {
	case u.Scheme == "abfss":
		account, _, _ := strings.Cut(u.Host, ".")
		driver.Scheme, driver.Host = "azblob", u.User.Username()
		fill("storage_account", account)
	case u.Scheme == "s3" && endpoint != "":
		// This is what most stores other than Amazon's need.
		fill("use_path_style", cmp.Or(query.Get("s3ForcePathStyle"), "true"))
		fill("region", cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), "us-east-1"))
		fill("request_checksum_calculation", "when_required")
		fill("response_checksum_validation", "when_required")
	}
	driver.RawQuery = query.Encode()
	blobs, err := blob.OpenBucket(ctx, driver.String())
	return cloud{blobs}, err
}

func (c cloud) upload(ctx context.Context, key string, contents io.Reader, exclusive bool) error {
	return c.blobs.Upload(ctx, key, contents, &blob.WriterOptions{
		ContentType: "application/octet-stream", BufferSize: partBytes, MaxConcurrency: partsAtOnce, IfNotExist: exclusive,
	})
}

func (c cloud) Put(ctx context.Context, key string, contents io.Reader) error {
	return c.upload(ctx, key, contents, false)
}

func (c cloud) Create(ctx context.Context, key string, contents []byte) error {
	err := c.upload(ctx, key, bytes.NewReader(contents), true)
	if gcerrors.Code(err) == gcerrors.FailedPrecondition {
		return fmt.Errorf("%s: %w", key, fs.ErrExist)
	}
	return err
}

func (c cloud) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	body, err := c.blobs.NewRangeReader(ctx, key, offset, length, nil)
	switch {
	case gcerrors.Code(err) == gcerrors.NotFound:
		return nil, fmt.Errorf("%s: %w", key, fs.ErrNotExist)
	case err != nil:
		return nil, err
	}
	return body, nil
}

func (c cloud) List(ctx context.Context, dir string) (map[string]int64, error) {
	sizes := map[string]int64{}
	for all := c.blobs.List(&blob.ListOptions{Prefix: dir + "/", Delimiter: "/"}); ; {
		switch object, err := all.Next(ctx); {
		case errors.Is(err, io.EOF):
			return sizes, nil
		case err != nil:
			return nil, err
		case !object.IsDir:
			sizes[object.Key] = object.Size
		}
	}
}

func (c cloud) Delete(ctx context.Context, key string) error {
	if err := c.blobs.Delete(ctx, key); gcerrors.Code(err) != gcerrors.NotFound {
		return err
	}
	return nil
}
