package registry

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/view"
)

const (
	formatVersion = 1
	// MaxViews bounds the views that SQL can make.
	MaxViews = 1000
	// maxRecordBytes bounds all of their definitions together.
	maxRecordBytes = 8 << 20
)

// View is a definition, with the sorted names of the tables and views that its query reads.
type View struct {
	view.Definition
	Inputs []string `json:"inputs"`
}

// Views maps names to views.
type Views map[string]View

func (all Views) clone() Views {
	cloned := Views{}
	maps.Copy(cloned, all)
	return cloned
}

// Equal reports whether both have the same definitions and inputs.
func (all Views) Equal(others Views) bool {
	return maps.EqualFunc(all, others, func(a, b View) bool {
		return a.Definition == b.Definition && slices.Equal(a.Inputs, b.Inputs)
	})
}

// record is what is stored. It is never changed once it has been made.
type record struct {
	Format int `json:"format"`
	// Number counts the lake's records from 1. It is zero for a record that was written without a lake.
	Number uint64 `json:"number"`
	// ID is random, so that a writer can tell its own record from another's with the same views.
	ID    string `json:"id"`
	Views Views  `json:"views"`
}

func newRecord(number uint64, views Views) *record {
	return &record{Number: number, ID: rand.Text(), Views: views}
}

func (r *record) encode() ([]byte, error) {
	stored := *r
	stored.Format = formatVersion
	text, err := json.Marshal(stored)
	if len(r.Views) > MaxViews || len(text) > maxRecordBytes {
		return nil, failure.Errorf(failure.Refused, "SQL can make at most %d views, with %d MiB of queries together: "+
			"drop one first", MaxViews, maxRecordBytes>>20)
	}
	return text, err
}

func decode(text []byte) (*record, error) {
	r := &record{}
	if err := json.Unmarshal(text, r); err != nil {
		return nil, err
	}
	if r.Format != formatVersion {
		return nil, fmt.Errorf("it has format %d and this frazil reads format %d: run a newer frazil",
			r.Format, formatVersion)
	}
	return r, nil
}
