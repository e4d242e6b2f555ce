package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"strings"
	"time"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob/s3blob"

	"github.com/frazil-io/frazil/internal/lake/bucket"
)

// smallFileBytes is the size up to which one request for a whole file is better than one for each part.
const smallFileBytes = 4 << 20

// schemes has the lake's name for each scheme that writers use.
var schemes = map[string]string{
	"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "gcs": "gs",
	"abfss": "abfss", "abfs": "abfss", "wasbs": "abfss", "wasb": "abfss",
}

// storage opens a table's files by their locations. It belongs to one goroutine.
type storage struct {
	// isLocal is set if the table is in a directory. Only such a table may name this machine's files.
	isLocal bool
	options url.Values
	vended  *vendedSettings // nil without a catalog
	buckets map[string]bucket.Bucket
	// fetched has the files that prefetch downloaded last, by location.
	fetched map[string][]byte
}

func newStorage(tableLocation string, options url.Values, vended *vendedSettings) *storage {
	_, isLocal := localPath(tableLocation)
	return &storage{
		isLocal: isLocal, options: options, vended: vended,
		buckets: map[string]bucket.Bucket{}, fetched: map[string][]byte{},
	}
}

// localPath returns the path of a location in a directory. Iceberg's locations are not escaped as URLs are.
func localPath(location string) (path string, isLocal bool) {
	path, hasScheme := strings.CutPrefix(location, "file:")
	return strings.TrimPrefix(path, "//localhost"), hasScheme || !strings.Contains(location, "://")
}

// open returns a file. size is what its manifest says, or 0 if that is not known.
func (s *storage) open(ctx context.Context, location string, size int64) (icebergio.File, error) {
	if path, isLocal := localPath(location); isLocal && s.isLocal {
		return os.Open(path)
	}
	b, key, err := s.bucketOf(ctx, location)
	if err != nil {
		return nil, err
	}
	if size > smallFileBytes {
		return object{io.NewSectionReader(ranges{ctx, b, key}, 0, size)}, nil
	}
	contents := s.fetched[location]
	if contents == nil {
		if contents, err = bucket.Read(ctx, b, key); err != nil {
			return nil, err
		}
	}
	return object{io.NewSectionReader(bytes.NewReader(contents), 0, int64(len(contents)))}, nil
}

func (s *storage) bucketOf(ctx context.Context, location string) (_ bucket.Bucket, key string, err error) {
	written, rest, _ := strings.Cut(location, "://")
	host, key, _ := strings.Cut(rest, "/")
	scheme := schemes[strings.ToLower(written)]
	if scheme == "" {
		return nil, "", fmt.Errorf("%s is not in S3, GCS or Azure, nor a file of a table in a directory", location)
	}
	scope := s.vended.scopeOf(location)
	id := scheme + " " + host + " " + scope.Prefix
	if s.buckets[id] == nil {
		opened, err := s.openBucket(ctx, scheme, host, s.vended.within(scope))
		if err != nil {
			return nil, "", fmt.Errorf("open %s://%s: %w", scheme, host, err)
		}
		s.buckets[id] = opened
	}
	return s.buckets[id], key, nil
}

// openBucket opens a bucket with the keys that a catalog has vended, or else as the lake's is opened.
func (s *storage) openBucket(
	ctx context.Context, scheme, host string, vended map[string]string,
) (bucket.Bucket, error) {
	options := url.Values{}
	maps.Copy(options, s.options)
	if scheme == "s3" {
		region, endpoint := cmp.Or(vended["s3.region"], vended["client.region"]), vended["s3.endpoint"]
		if vended["s3.access-key-id"] != "" {
			return openWithKeys(ctx, host, region, endpoint, vended)
		}
		for name, value := range map[string]string{"region": region, "endpoint": endpoint} {
			if value != "" {
				options.Set(name, value)
			}
		}
	}
	address, err := bucket.Parse(scheme + "://" + host + "?" + options.Encode())
	if err != nil {
		return nil, err
	}
	return address.Open(ctx)
}

func openWithKeys(ctx context.Context, name, region, endpoint string, vended map[string]string) (bucket.Bucket, error) {
	keys := aws.Credentials{
		AccessKeyID: vended["s3.access-key-id"], SecretAccessKey: vended["s3.secret-access-key"],
		SessionToken: vended["s3.session-token"],
	}
	options := s3.Options{
		Region:      cmp.Or(region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), "us-east-1"),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil }),

		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	}
	if endpoint = cmp.Or(endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")); endpoint != "" {
		options.BaseEndpoint = &endpoint
		options.UsePathStyle = !strings.EqualFold(vended["s3.path-style-access"], "false")
	}
	blobs, err := s3blob.OpenBucket(ctx, s3.New(options), name, nil)
	if err != nil {
		return nil, err
	}
	return bucket.OfS3(blobs), nil
}

// ranges reads an object with one request for each part.
type ranges struct {
	ctx    context.Context
	bucket bucket.Bucket
	key    string
}

func (r ranges) ReadAt(p []byte, offset int64) (int, error) {
	body, err := r.bucket.Open(r.ctx, r.key, offset, int64(len(p)))
	if err != nil {
		return 0, err
	}
	defer body.Close()
	return io.ReadFull(body, p)
}

// object is a file in a bucket. It is its own fs.FileInfo.
type object struct{ *io.SectionReader }

func (o object) Stat() (fs.FileInfo, error) { return o, nil }
func (object) Close() error                 { return nil }
func (object) Name() string                 { return "" }
func (object) Mode() fs.FileMode            { return 0 }
func (object) ModTime() time.Time           { return time.Time{} }
func (object) IsDir() bool                  { return false }
func (object) Sys() any                     { return nil }

// fileSystem is the storage as the library takes it. It cannot write or remove.
type fileSystem struct {
	ctx     context.Context
	storage *storage
	// size is that of the one file that will be opened, or 0.
	size int64
}

// wholeFiles returns a file system for metadata files and manifests, which are read from end to end.
func (s *storage) wholeFiles(ctx context.Context) fileSystem { return fileSystem{ctx: ctx, storage: s} }

func (f fileSystem) Open(location string) (icebergio.File, error) {
	return f.storage.open(f.ctx, location, f.size)
}

func (fileSystem) Remove(string) error { return errors.ErrUnsupported }
