package icebergfeed

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
)

// Describe implements feed.Inspector.
func (f *Feed) Describe(head *table.Snapshot) feed.Description {
	d := f.Feed.Describe(head)
	if shared := head.Progress.Import.SharedKeys; shared > 0 && head.Decoding.OrderBy == "" {
		d.Warnings = append(d.Warnings, fmt.Sprintf("%s imported rows had the key of another, and the order of their "+
			"files decided which was kept. That is not the order of their records if the files were compacted. If a "+
			"column tells which row is the newer, name it in order_by, and run `frazil rebuild %s`",
			humanize.Comma(shared), f.table.Name()))
	}
	if head.Decoding.Imported.HasRows {
		if entries := joinsOfOtherCase(head.Schema.Type(), ""); entries != nil {
			d.Warnings = append(d.Warnings, fmt.Sprintf("some columns differ only in letter case, as when the old table "+
				"has its names in lower case and the records do not. If they are the same fields, join them with "+
				"rename: {%.2000s}", strings.Join(entries, ", ")))
		}
	}
	return d
}

// joinsOfOtherCase returns an entry of the setting rename for each field
// within a type that a later one repeats in another letter case.
func joinsOfOtherCase(t schema.Type, path string) (entries []string) {
	if t.Kind == schema.List || t.Kind == schema.Map {
		return joinsOfOtherCase(t.Fields[len(t.Fields)-1].Type, path)
	}
	earlier := map[string]string{} // by the name in lower case
	for _, f := range t.Fields {
		name, lower := strings.ReplaceAll(f.Source, ".", `\.`), strings.ToLower(f.Source)
		if first, isRepeated := earlier[lower]; isRepeated {
			entries = append(entries, fmt.Sprintf("%q: %q", path+first, name))
		}
		earlier[lower] = name
		entries = append(entries, joinsOfOtherCase(f.Type, path+name+".")...)
	}
	return entries
}
