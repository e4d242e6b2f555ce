package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table/tabletest"
)

func TestThePiecesOfABatchArriveAsTheWholeWould(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	commit := func(step int) {
		for n := 0; n < 1000; n += step {
			values := []string{
				fmt.Sprintf(`{"on": true, "to": {"city": "c%d"}, "items": [{"n": %d}, null], "tags": ["a"]}`, n, step),
				fmt.Sprintf(`{"on": false, "items": [], "tags": ["b%d", "c"], "total": %d.5}`, n, n),
				`{"to": {"city": null}}`,
				"",
			}
			source.Append(tabletest.Record{Key: fmt.Sprint(n), Value: values[(n+step)%len(values)]})
		}
		source.Commit()
	}
	r := changes.Request{Table: tabletest.Name, Before: true, Follow: new(false)}
	for _, step := range []int{1, 3} {
		commit(step)
		var whole, relayed strings.Builder
		write := func(b changes.Batch, to *strings.Builder) {
			require.NoError(t, b.WriteLines(func(text []byte) error {
				_, err := to.Write(text)
				return err
			}))
		}
		batches, pieces := 0, 0
		require.NoError(t, changes.Over(source, memory.Serving{})(t.Context(), r, func(b changes.Batch) error {
			batches++
			r.From = b.Position
			write(b, &whole)
			for piece := range split(b, 1000) {
				pieces++
				packed, err := pack(piece)
				require.NoError(t, err)
				arrived, err := packed.unpack()
				require.NoError(t, err)
				write(arrived, &relayed)
			}
			return nil
		}))
		require.Greater(t, pieces, 3*batches)
		require.Equal(t, whole.String(), relayed.String())
	}
}
