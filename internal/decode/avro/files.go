package avro

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/twmb/avro"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
)

// Single-object encoding is this marker, the schema's CRC-64-AVRO fingerprint, and the value.
const (
	singleObjectMarker = "\xc3\x01"
	singleObjectBytes  = len(singleObjectMarker) + 8
)

// IsSingleObject reports whether data starts as Avro's single-object encoding does.
func IsSingleObject(data []byte) bool {
	return len(data) >= singleObjectBytes && bytes.HasPrefix(data, []byte(singleObjectMarker))
}

// Fingerprint returns the fingerprint of the schema that a single object names.
func Fingerprint(data []byte) uint64 {
	return binary.LittleEndian.Uint64(data[len(singleObjectMarker):])
}

// Files are schemas that were read from files. They are immutable.
type Files struct {
	byFingerprint map[uint64]*plan.Plan
	// roots are the files whose types no other file uses. A bare value is of one of them.
	roots []*schemaFile
}

type schemaFile struct {
	path, text string
	// defines and uses are the full names of types.
	defines, uses []string
	// needs are the files that define the types which it uses and does not define itself.
	needs []*schemaFile
	used  bool
	plan  *plan.Plan
}

// ReadFiles compiles the schemas in the files. One may use the named types of another, in any order. If several
// files define a type, the nearest earlier file's definition is used, or else the next file's.
func ReadFiles(paths []string) (*Files, error) {
	files := make([]*schemaFile, len(paths))
	for i, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		text = bytes.TrimPrefix(text, []byte("\ufeff"))
		var tree any
		if err := json.Unmarshal(text, &tree); err != nil {
			return nil, fmt.Errorf("%s is not an Avro schema in JSON: %w", path, err)
		}
		files[i] = &schemaFile{path: path, text: string(text)}
		files[i].findNames(tree, "")
	}
	for i, file := range files {
		others := slices.Concat(files[:i], files[i+1:])
		slices.Reverse(others[:i])
		file.findNeeds(others)
	}
	all := &Files{byFingerprint: map[uint64]*plan.Plan{}}
	for i, file := range files {
		fingerprint, err := file.compile()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.path, err)
		}
		file.plan.Version = int64(i + 1)
		all.byFingerprint[fingerprint] = file.plan
		if !file.used {
			all.roots = append(all.roots, file)
		}
	}
	return all, nil
}

// findNames notes the named types that a part of the schema defines and uses.
func (f *schemaFile) findNames(tree any, namespace string) {
	switch tree := tree.(type) {
	case string:
		// As in Avro's own parser, a bare name may also be that of a type without a namespace.
		if _, primitive := primitives[tree]; !primitive {
			f.uses = append(f.uses, qualify(tree, namespace), tree)
		}
	case []any:
		for _, part := range tree {
			f.findNames(part, namespace)
		}
	case map[string]any:
		switch tree["type"] {
		case "record", "error", "enum", "fixed":
			name, _ := tree["name"].(string)
			if own, stated := tree["namespace"].(string); stated {
				namespace = own
			}
			name = qualify(name, namespace)
			f.defines = append(f.defines, name)
			f.findNames(tree["fields"], namespaceOf(name))
		case "array":
			f.findNames(tree["items"], namespace)
		case "map":
			f.findNames(tree["values"], namespace)
		default:
			f.findNames(tree["type"], namespace)
		}
	}
}

func (f *schemaFile) findNeeds(others []*schemaFile) {
	for _, name := range f.uses {
		at := slices.IndexFunc(others, func(other *schemaFile) bool { return slices.Contains(other.defines, name) })
		if at >= 0 && !slices.Contains(f.defines, name) {
			f.needs = append(f.needs, others[at])
			others[at].used = true
		}
	}
}

// appendReferences appends the texts of the files that f needs directly or indirectly, each after those that it
// needs.
func (f *schemaFile) appendReferences(texts []string, seen map[*schemaFile]bool) []string {
	seen[f] = true
	for _, needed := range f.needs {
		if !seen[needed] {
			texts = append(needed.appendReferences(texts, seen), needed.text)
		}
	}
	return texts
}

func (f *schemaFile) compile() (fingerprint uint64, err error) {
	references := f.appendReferences(nil, map[*schemaFile]bool{})
	f.plan, err = CompileDatum(f.text, references...)
	if err != nil {
		return 0, err
	}
	whole, err := selfContained(f.text, references)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(whole.Fingerprint(avro.NewRabin())), nil
}

// SingleObject returns the plan of the file that data names by its fingerprint, and the bytes that the
// plan reads. It returns nil if data names none of them, or if f is nil.
func (f *Files) SingleObject(data []byte) (p *plan.Plan, payload []byte) {
	if f == nil || !IsSingleObject(data) {
		return nil, nil
	}
	return f.byFingerprint[Fingerprint(data)], data[singleObjectBytes:]
}

// AppendBare appends a value that names no schema, and returns the plan that read it. Of several
// schemas it takes the one that reads all of the data. If more do, they must agree.
func (f *Files) AppendBare(dst column.Value, data []byte, scratch *plan.Scratch) (column.Value, *plan.Plan, error) {
	var (
		start   = len(dst)
		found   *schemaFile
		failure error
	)
	for _, root := range slices.Backward(f.roots) {
		meter := scratch.Meter
		out, err := root.plan.Append(dst, data, scratch)
		switch {
		case scratch.Exceeded():
			return dst[:start], nil, plan.ErrTooLarge
		case err == nil && found == nil:
			dst, found = out, root
			continue
		case err == nil && !bytes.Equal(out.At(start).AppendJSON(nil), out.At(len(dst)).AppendJSON(nil)):
			return dst[:start], nil, fmt.Errorf("the value names no schema, and %s and %s read it differently: "+
				"keep one of them in schema_files, or use single-object encoding", root.path, found.path)
		case err != nil && failure == nil:
			failure = fmt.Errorf("the value is not Avro of the schema in %s: %w", root.path, err)
		}
		scratch.Meter = meter
	}
	if found == nil {
		return dst, nil, failure
	}
	return dst, found.plan, nil
}
