package lineage_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
)

// Each schema adds, drops or widens a field of the one before, and records of the older ones keep coming.
func TestATopicWithoutRenamesIsReadByNames(t *testing.T) {
	type field struct {
		name   string
		number int
		isWide bool
	}
	for seed := range uint64(60) {
		random, isAvro := rand.New(rand.NewPCG(seed, 2)), seed%2 == 0
		var (
			schemas  lines
			versions [][]field
			sent     records
			want     lines
		)
		fields := []field{{name: "a", number: 1}, {name: "b", number: 2}}
		for version := 1; version <= 8; version++ {
			fields = slices.Clone(fields)
			at, name := random.IntN(len(fields)), string(rune('a'+random.IntN(6)))
			switch {
			case !slices.ContainsFunc(fields, func(f field) bool { return f.name == name }):
				fields = slices.Insert(fields, at, field{name: name, number: version + 2})
			case len(fields) > 1 && random.IntN(3) > 0:
				fields = slices.Delete(fields, at, at+1)
			default:
				fields[at].isWide = true
			}
			var inAvro, inProtobuf lines
			for _, f := range fields {
				kinds := map[bool]lines{false: {"int", "int32"}, true: {"long", "int64"}}[f.isWide]
				inAvro = append(inAvro, f.name+":"+kinds[0])
				inProtobuf = append(inProtobuf, fmt.Sprintf("%s %s = %d;", kinds[1], f.name, f.number))
			}
			text := "message M {" + strings.Join(inProtobuf, "") + "}"
			if isAvro {
				text = row(inAvro...)
			}
			schemas, versions = append(schemas, text), append(versions, fields)
		}
		for range 16 {
			id := 1 + random.IntN(len(schemas))
			var (
				cells, numbered []any
				shown           lines
			)
			for _, f := range versions[id-1] {
				cells, numbered = append(cells, f.number), append(numbered, f.number, f.number)
				text := fmt.Sprint(f.number)
				if f.name == "a" {
					shown = append(shown, "a:"+hash(text))
				} else if f.name != "c" {
					shown = append(shown, f.name+":"+text)
				}
			}
			slices.Sort(shown)
			want = append(want, "{"+strings.Join(shown, ",")+"}")
			value := protobuf(id, numbered...)
			if isAvro {
				value = avro(id, cells...)
			}
			sent = append(sent, values(value)...)
		}

		r := newRig(t, schemas, decode.Options{Mask: settings{"a": "hash", "c": "drop"}})
		r.feed(sent)
		live, _ := r.live()
		require.Equal(t, want, live, "seed %d: %s", seed, schemas)
		require.Empty(t, r.decoder.Warnings(r.state()), "seed %d", seed)
	}
}
