package decode

import (
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
)

func (r *reader) decodeJSON(dst column.Value, data []byte) (column.Value, error) {
	r.record.format = formatJSON
	dst, err := json.Append(dst, data, &r.scratch)
	if err == nil {
		return dst, nil
	}
	if e, ok := errors.AsType[*json.Error](err); ok && !e.TooDeep {
		err = fmt.Errorf("%w; if the values are not JSON, set format: text or format: bytes for this table", err)
	}
	return dst, err
}
