// Package bucket is an object store as the lake uses it: a directory, S3, GCS
// or Azure. It is an interface so that tests can fail any call.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"
)

// Bucket holds objects by key. An object appears whole or not at all, and a
// listing shows every write that ended before it. After any other error than
// those named here, a write may have happened, or may yet.
type Bucket interface {
	// Put writes an object, in place of any with the key.
	Put(ctx context.Context, key string, contents io.Reader) error
	// Create is Put, unless the key is taken. Its error then wraps fs.ErrExist.
	Create(ctx context.Context, key string, contents []byte) error
	// Open reads length bytes from the offset, or the rest if length is -1.
	// Its error wraps fs.ErrNotExist if there is no such object.
	Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// List returns the sizes of the objects directly within dir, by key.
	List(ctx context.Context, dir string) (map[string]int64, error)
	// Delete removes an object, if it is there.
	Delete(ctx context.Context, key string) error
}

// Read returns an object's bytes.
func Read(ctx context.Context, b Bucket, key string) ([]byte, error) {
	body, err := b.Open(ctx, key, 0, -1)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// Address is where a bucket is.
type Address struct {
	url *url.URL
}

var errScheme = errors.New("give s3://BUCKET/PATH, gs://BUCKET/PATH, " +
	"abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH or file:///PATH")

// Parse reads a URL, or the path of a directory.
func Parse(text string) (Address, error) {
	text = strings.TrimSpace(text)
	u := &url.URL{Scheme: "file", Path: text}
	if strings.Contains(text, ":/") {
		var err error
		if u, err = url.Parse(text); err != nil {
			return Address{}, errScheme // its error would repeat any secret
		}
	}
	if _, secret := u.User.Password(); secret {
		return Address{}, errors.New("the URL must not hold a credential: the store's own variables, files or role give that")
	}
	switch {
	case u.Scheme == "file" && u.Host != "" && u.Host != "localhost":
		return Address{}, fmt.Errorf("file://%s names a host: a directory takes three slashes, as in file:///%[1]s%s",
			u.Host, u.Path)
	case u.Scheme == "file" && strings.HasPrefix(u.Path, "~"):
		return Address{}, errors.New("only a shell expands ~: give the whole path")
	case u.Scheme == "file":
		path, err := filepath.Abs(u.Path)
		return Address{&url.URL{Scheme: "file", Path: path}}, err
	case u.Host != "" && (u.Scheme == "s3" || u.Scheme == "gs" || u.Scheme == "abfss" && u.User != nil):
		u.Path = strings.TrimRight(u.Path, "/")
		return Address{u}, nil
	default:
		return Address{}, errScheme
	}
}

// String returns the URL that engines know the bucket by, with no slash at its end.
func (a Address) String() string {
	if a.url.Scheme == "abfss" {
		return fmt.Sprintf("abfss://%s@%s%s", a.url.User.Username(), a.url.Host, a.url.Path)
	}
	return a.url.Scheme + "://" + a.url.Host + a.url.Path
}

// Open returns the bucket. It sends no request. The program must have linked
// the driver of a cloud's store.
func (a Address) Open(ctx context.Context) (Bucket, error) {
	if a.url.Scheme == "file" {
		return openDir(a.url.Path), nil
	}
	b, err := openCloud(ctx, a.url)
	return WithStallTimeout(b, stallTimeout), err
}
