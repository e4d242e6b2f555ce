package iceberg

import (
	"math"
	"strconv"
	"strings"
)

// renderer is in the path of every rendered file. Readers cache by path and
// never ask again, so it must change whenever the bytes of any file do.
const renderer = "r1"

// Kind is what a file holds.
type Kind uint8

// The kinds of file.
const (
	Data            Kind = iota // a chunk, which is stored and not rendered
	Metadata                    // the table when a commit is current
	StaleMetadata               // the same, marked as stale
	ManifestList                // a snapshot
	DataManifest                // a group of chunks
	DeleteManifest              // their delete files
	PositionDeletes             // one of a chunk's sets of superseded rows, in v2
	DeletionVector              // all of a chunk's superseded rows, in v3
)

// File names a file within a table's location.
type File struct {
	Kind Kind
	// Of is the id of the chunk of a data file or a delete file, or the group of a manifest.
	Of uint64
	// Commit is the id of the commit that last changed what a rendered file describes.
	Commit uint64
}

// In a pattern, @ stands for Commit and $ for Of. # stands for the low bits of
// Commit: ClickHouse wants the name of a metadata file to start with a 32-bit number.
var patterns = [...]string{
	Data:            "data/$.parquet",
	Metadata:        "metadata/#-" + renderer + "-@.metadata.json",
	StaleMetadata:   "metadata/#-" + renderer + "-@-stale.metadata.json",
	ManifestList:    "metadata/" + renderer + "-snap-@.avro",
	DataManifest:    "metadata/" + renderer + "-data-$-@.avro",
	DeleteManifest:  "metadata/" + renderer + "-deletes-$-@.avro",
	PositionDeletes: "data/$-" + renderer + "-deletes-@.parquet",
	DeletionVector:  "data/$-" + renderer + "-deletes-@.puffin",
}

// Path returns the file's path below its table's location.
func (f File) Path() string { return string(f.appendPath(nil, "")) }

func (f File) appendPath(dst []byte, tag string) []byte {
	for _, c := range []byte(patterns[f.Kind]) {
		switch c {
		case '/':
			dst = append(append(dst, c), tag...)
		case '@':
			dst = strconv.AppendUint(dst, f.Commit, 10)
		case '#':
			dst = strconv.AppendUint(dst, f.Commit&math.MaxInt32, 10)
		case '$':
			dst = strconv.AppendUint(dst, f.Of, 10)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// ParsePath returns the file whose Path is exactly path, so no file has two paths.
func ParsePath(path string) (File, bool) {
	for kind := range patterns {
		if f := scanPath(Kind(kind), path); f.Path() == path {
			return f, true
		}
	}
	return File{}, false
}

// scanPath reads the numbers from where a path of the kind has them. It checks
// nothing: the caller compares the Path of the result with the path.
func scanPath(kind Kind, path string) File {
	f := File{Kind: kind}
	for _, c := range patterns[kind] {
		if !strings.ContainsRune("@#$", c) {
			path = strings.TrimPrefix(path, string(c))
			continue
		}
		rest := strings.TrimLeft(path, "0123456789")
		n, _ := strconv.ParseUint(path[:len(path)-len(rest)], 10, 64)
		path = rest
		if c == '$' {
			f.Of = n
		} else {
			f.Commit = n
		}
	}
	return f
}
