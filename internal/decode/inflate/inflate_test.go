package inflate

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro/ocf"

	"github.com/frazil-io/frazil/internal/decode/plan"
)

type sample struct {
	codec Codec
	data  []byte
}

// samples returns the contents in each codec that Go can write. zstd is there with and without its size.
func samples(t *testing.T, contents []byte) []sample {
	t.Helper()
	stream := func(open func(io.Writer) io.WriteCloser) []byte {
		var out bytes.Buffer
		w := open(&out)
		_, err := w.Write(contents)
		require.NoError(t, errors.Join(err, w.(interface{ Flush() error }).Flush(), w.Close()))
		return out.Bytes()
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithZeroFrames(true))
	require.NoError(t, err)
	block, err := ocf.SnappyCodec().Compress(contents)
	require.NoError(t, err)
	return []sample{
		{Gzip, stream(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })},
		{Zlib, stream(func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) })},
		{Deflate, stream(func(w io.Writer) io.WriteCloser { f, _ := flate.NewWriter(w, 1); return f })},
		{Zstd, encoder.EncodeAll(contents, nil)},
		{Zstd, stream(func(w io.Writer) io.WriteCloser { encoder.Reset(w); return encoder })},
		{Snappy, block},
	}
}

func metered(limit int) *plan.Scratch {
	return &plan.Scratch{Bytes: []byte("earlier"), Meter: plan.Meter{Limit: limit, TextBytes: 1}}
}

func TestTheLimitAndTheMeterAreExact(t *testing.T) {
	for _, size := range []int{0, 1, 300_000} {
		contents := []byte(strings.Repeat("0123456789", size)[:size])
		for _, s := range samples(t, contents) {
			scratch := metered(size)
			got, err := s.codec.Inflate(s.data, size, scratch)
			require.NoError(t, err, s.codec)
			require.Equal(t, "earlier"+string(contents), string(scratch.Bytes), s.codec)
			require.Equal(t, contents, got, s.codec)
			require.Equal(t, size, scratch.Used(), s.codec)
			if size == 0 {
				continue
			}
			_, err = s.codec.Inflate(s.data, size-1, metered(size))
			require.ErrorIs(t, err, ErrLimit, s.codec)
			_, err = s.codec.Inflate(s.data, size, metered(size-1))
			require.ErrorIs(t, err, plan.ErrTooLarge, s.codec)
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	for _, s := range samples(t, []byte("some contents, some contents")) {
		for size := 1; size < len(s.data); size++ {
			_, err := s.codec.Inflate(s.data[:size], 100, metered(100))
			require.ErrorContains(t, err, "damaged or cut short", "%s cut to %d bytes", s.codec, size)
		}
		if s.codec != Deflate {
			_, err := s.codec.Inflate(append(s.data, "and more"...), 100, metered(100))
			require.ErrorContains(t, err, "damaged", s.codec)
		}
	}
}

func TestStreamsThatFollowEachOtherAreOne(t *testing.T) {
	for _, s := range samples(t, []byte("ab")) {
		if s.codec == Gzip || s.codec == Zstd {
			got, err := s.codec.Inflate(bytes.Repeat(s.data, 3), 100, metered(100))
			require.NoError(t, err)
			require.Equal(t, "ababab", string(got))
		}
	}
}
