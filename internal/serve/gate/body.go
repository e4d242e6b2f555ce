package gate

import (
	"bytes"
	"io"
	"net/http"

	"github.com/frazil-io/frazil/internal/system/memory"
)

// ReadBody reads a request's body once the loan has room for it. copies is how
// many times its size the caller needs, to hold it and what it makes of it.
func ReadBody(r *http.Request, loan *memory.Loan, copies int64) ([]byte, error) {
	// Most bodies of unknown length are short, and must not wait as the longest would.
	const shortBytes = 4 << 10
	var body bytes.Buffer
	size := r.ContentLength
	before := loan.Used()
	if size < 0 {
		n, err := body.ReadFrom(io.LimitReader(r.Body, shortBytes))
		if err != nil {
			return nil, err
		}
		size = DefaultMaxBodyBytes
		if n < shortBytes {
			size = n
		}
	}
	if err := loan.Wait(r.Context(), copies*size); err != nil {
		_, _ = io.Copy(io.Discard, r.Body) // a client that is still sending would miss the refusal
		return nil, err
	}
	if r.ContentLength > 0 {
		body.Grow(int(size) + bytes.MinRead)
	}
	_, err := body.ReadFrom(r.Body)
	loan.Shrink(before + copies*int64(body.Len()))
	return body.Bytes(), err
}
