package catalog

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

const (
	// compressAbove is the size up to which sending an answer takes less time than compressing it.
	compressAbove = 200_000
	// Above thoroughAbove most of an answer is offsets. thoroughLevel is the lowest that finds
	// most of a snapshot's offsets in the snapshot before it, and takes about twice as long.
	thoroughAbove = 400_000
	thoroughLevel = 6
)

// compressor is a gzip writer with the memory that it writes to.
type compressor struct {
	writer *gzip.Writer
	out    bytes.Buffer
}

var fastCompressors, thoroughCompressors = newCompressors(gzip.BestSpeed), newCompressors(thoroughLevel)

func newCompressors(level int) *sync.Pool {
	return &sync.Pool{New: func() any {
		writer, _ := gzip.NewWriterLevel(nil, level) // it fails only for an unknown level
		return &compressor{writer: writer}
	}}
}

// sendLarge answers with the body, which it compresses if that is worthwhile and the client accepts it.
func sendLarge(w http.ResponseWriter, r *http.Request, body []byte) {
	w.Header().Add("Vary", "Accept-Encoding")
	if len(body) <= compressAbove || !acceptsGzip(r.Header) {
		send(w, http.StatusOK, body)
		return
	}
	compressors := fastCompressors
	if len(body) > thoroughAbove {
		compressors = thoroughCompressors
	}
	c := compressors.Get().(*compressor)
	defer compressors.Put(c)
	c.out.Reset()
	c.writer.Reset(&c.out)
	_, _ = c.writer.Write(body) // writing to memory cannot fail
	_ = c.writer.Close()
	w.Header().Set("Content-Encoding", "gzip")
	send(w, http.StatusOK, c.out.Bytes())
}

func acceptsGzip(header http.Header) bool {
	offers := strings.ToLower(strings.Join(header.Values("Accept-Encoding"), ","))
	for offer := range strings.SplitSeq(strings.ReplaceAll(offers, " ", ""), ",") {
		coding, weight, hasWeight := strings.Cut(offer, ";q=")
		if coding == "gzip" {
			q, _ := strconv.ParseFloat(weight, 64)
			return !hasWeight || q > 0
		}
	}
	return false
}
