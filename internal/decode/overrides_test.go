package decode_test

import (
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
)

func TestColumnTypes(t *testing.T) {
	overridden := func(pairs ...string) decode.Options {
		o := decode.Options{Columns: map[string]string{}}
		for i := 0; i < len(pairs); i += 2 {
			o.Columns[pairs[i]] = pairs[i+1]
		}
		return o
	}
	play(t, []scenario{{
		name:    "paths pass through lists and maps, and match dotted names",
		options: overridden("items.at", "date", "by", "map", "by.n", "int", "geo.lat", "float"),
		records: lines{`{"items":[{"at":1},null,{"at":"1970-01-03"}],"by":{"x":{"n":"7"}},"geo.lat":1,"geo":{"lat":"0.5"}}`},
		live:    lines{`{"by":{"x":{"n":7}},"geo":{"lat":0.5},"geo.lat":1,"items":[{"at":"1970-01-02"},null,{"at":"1970-01-03"}]}`},
		columns: "items:list<struct<at:date>>,by:map<string,struct<n:int>>,geo.lat:float,geo:struct<lat:float>",
	}, {
		name:    "a null or an empty value makes the column, and an absent one does not",
		options: overridden("a", "decimal(5,2)", "o.l.b", "date", "c", "list<int>", "m", "map<long,double>", "absent", "long"),
		records: lines{`{"id":1}`, `{"a":null}`, `{"o":{"l":[{"b":null}]},"c":[],"m":{}}`},
		live:    lines{`{"id":1}`, `{}`, `{"c":[],"m":{},"o":{"l":[{}]}}`},
		columns: "id:long,a:decimal(5,2),o:struct<l:list<struct<b:date>>>,c:list<int>,m:map<long,double>",
	}, {
		name:     "a column with a type override never widens",
		options:  overridden("o.n", "long"),
		records:  lines{`{"o":{"n":1}}`, `{"o":{"n":"x"},"new":1}`, `{"o":{"n":9007199254740993}}`},
		live:     lines{`{"o":{"n":1}}`, `{"o":{"n":9007199254740993}}`},
		rejected: lines{`field "o.n": the column's type is set to long, but the text is not a number`},
		columns:  "o:struct<n:long>",
	}, {
		name:    "a bare decimal widens",
		options: overridden("d", "decimal"),
		records: lines{`{"d":null}`, `{"d":100}`, `{"d":{"scale":3,"value":"gw=="}}`},
		live:    lines{`{}`, `{"d":100}`, `{"d":-0.125}`},
		columns: "d:decimal(6,3)",
	}, {
		name:    "Debezium without a schema, keys included",
		options: overridden("id", "date", "total", "decimal(12,2)"),
		records: lines{row("c", 1, `"total":"AIA="`), row("c", 2, `"total":"1.5"`), `{"id":2} => -`, `{"id":"?"} => -`},
		live:    lines{`{"id":"1970-01-02","total":1.28}`},
		deleted: lines{`{"id":"1970-01-03"}`, `{}`},
		columns: "id:date,total:decimal(12,2)",
	}, {
		name:    "a type override beats a schema",
		options: overridden("at", "long", "n", "string"),
		records: lines{`{"schema":{"type":"struct","fields":[{"field":"at","type":"int64","name":"io.debezium.time.NanoTimestamp"},` +
			`{"field":"n","type":"int32","optional":true}]},"payload":{"at":1769847330123456789}}`},
		live:    lines{`{"at":1769847330123456789}`},
		columns: "at:long,n:string",
	}, {
		name:     "nanoseconds that a long cannot hold are not swapped for microseconds",
		options:  overridden("value", "long"),
		records:  lines{`{"schema":{"type":"string","optional":false,"name":"io.debezium.time.ZonedTimestamp"},"payload":"9999-01-01T00:00:00Z"}`},
		rejected: lines{"out of its range"},
	}})
}
