package bucket

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"gocloud.dev/blob/memblob"
)

func TestEveryBucketKeepsTheContract(t *testing.T) {
	inMemory := WithStallTimeout(cloud{blobs: memblob.OpenBucket(nil)}, time.Hour)
	for name, b := range map[string]Bucket{"dir": openDir(t.TempDir()), "cloud": inMemory} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			require.NoError(t, b.Create(ctx, "a/b/one", []byte("first")))
			require.ErrorIs(t, b.Create(ctx, "a/b/one", []byte("second")), fs.ErrExist)
			require.NoError(t, b.Put(ctx, "a/two", strings.NewReader("old")))
			require.NoError(t, b.Put(ctx, "a/two", strings.NewReader("0123456789")))

			body, err := b.Open(ctx, "a/two", 2, 3)
			require.NoError(t, err)
			part, _ := io.ReadAll(body)
			require.NoError(t, body.Close())
			require.Equal(t, "234", string(part))
			whole, _ := Read(ctx, b, "a/b/one")
			require.Equal(t, "first", string(whole))

			listed, _ := b.List(ctx, "a")
			require.Equal(t, map[string]int64{"a/two": 10}, listed)
			listed, err = b.List(ctx, "nowhere")
			require.NoError(t, err)
			require.Empty(t, listed)

			for range 2 {
				require.NoError(t, b.Delete(ctx, "a/two"))
			}
			_, err = Read(ctx, b, "a/two")
			require.ErrorIs(t, err, fs.ErrNotExist)
		})
	}
}

func TestADirectoryThatHasGoneIsAnOutage(t *testing.T) {
	root := filepath.Join(t.TempDir(), "lake")
	b := openDir(root)
	require.NoError(t, os.Remove(root))
	_, listErr := b.List(t.Context(), "a")
	_, readErr := Read(t.Context(), b, "a/b")
	for _, err := range []error{listErr, readErr, b.Create(t.Context(), "a/b", nil)} {
		require.ErrorContains(t, err, "is not there")
		require.NotErrorIs(t, err, fs.ErrNotExist)
	}
}

// slow takes a byte a second, and then never answers.
type slow struct{ Bucket }

func (slow) Put(ctx context.Context, _ string, contents io.Reader) error {
	one := make([]byte, 1)
	for {
		if _, err := contents.Read(one); err != nil {
			<-ctx.Done()
			return ctx.Err()
		}
		time.Sleep(time.Second)
	}
}

func TestOnlySilenceEndsACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := WithStallTimeout(slow{}, 2*time.Second).Put(t.Context(), "k", strings.NewReader("0123456789"))
		require.ErrorIs(t, err, ErrStalled)
		due := start.Add(12 * time.Second)
		require.WithinRange(t, time.Now(), due, due.Add(2*time.Second/checksPerTimeout))
	})
}

func TestASlowReaderIsNotTheStoresSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := io.Pipe()
		time.AfterFunc(time.Minute, func() { _ = to.Close() })
		b := WithStallTimeout(cloud{blobs: memblob.OpenBucket(nil)}, 2*time.Second)
		require.NoError(t, b.Put(t.Context(), "k", from))
	})
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"S3://bucket/path/?region=x\n":           "s3://bucket/path",
		"gs://bucket":                            "gs://bucket",
		"abfss://box@acme.dfs.core.windows.net/": "abfss://box@acme.dfs.core.windows.net",
		"file:///a/my%20lake/":                   "file:///a/my lake",
		"/a/b/../lake":                           "file:///a/lake",
	} {
		address, err := Parse(text)
		require.NoError(t, err)
		require.Equal(t, want, address.String())
	}
	for text, want := range map[string]string{"file://lake/a": "three slashes", "s3://id:hush@bucket": "credential", "http://x": "s3://", "s3://": "s3://"} {
		_, err := Parse(text)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hush")
	}
}
