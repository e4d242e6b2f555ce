package encryption

import (
	"slices"

	"github.com/frazil-io/frazil/internal/decode/jsonschema"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Plan says what is encrypted in the records of one plan. It is immutable.
type Plan struct {
	payload []*rule
	root    *part // nil if no field is encrypted
	// Fields names the top-level fields that are encrypted, whole or in part.
	Fields []string
	// InText is set if some ciphertext is within a type that recurs, which is JSON text and stays as it is.
	InText bool
}

// EncryptsPayload reports whether the records cannot be read at all without the key.
func (p *Plan) EncryptsPayload() bool { return len(p.payload) > 0 }

// part is a value that is encrypted, or has such values within it.
type part struct {
	rules   []*rule
	fields  map[string]*part
	element *part
}

// For returns what the rules encrypt in the records of a plan of their schema.
func (r *Rules) For(p *plan.Plan) *Plan {
	if known, ok := r.plans.Load(p); ok {
		return known.(*Plan)
	}
	out := &Plan{payload: r.payload}
	if p.Outline != nil {
		f := finder{Rules: r, byPath: p.Format == jsonschema.Format, encrypted: map[string]bool{}}
		out.root = f.find(p.Outline, "$", nil)
		for _, field := range p.Outline.Fields {
			if out.root != nil && out.root.fields[field.Name] != nil {
				out.Fields = append(out.Fields, field.Name)
			}
		}
		out.InText = slices.ContainsFunc(f.asText, func(name string) bool { return f.encrypted[name] })
	}
	r.plans.Store(p, out)
	return out
}

// finder finds the encrypted parts of an outline.
type finder struct {
	*Rules
	// byPath is set if a field's full name is its path from the root, and not its record's name and its own.
	byPath bool
	// encrypted has the named types with an encrypted field, and asText those that are read as text somewhere.
	encrypted map[string]bool
	asText    []string
}

// find returns nil if nothing within o is encrypted. rules are those of the field that holds it.
func (f *finder) find(o *plan.Outline, path string, rules []*rule) *part {
	switch {
	case o.Element != nil:
		if element := f.find(o.Element, path, rules); element != nil {
			return &part{element: element}
		}
	case o.Kind == schema.Struct:
		return f.findInFields(o, path, rules)
	case o.Name != "":
		f.asText = append(f.asText, o.Name) // Serializers encrypt no enum, fixed or message as a whole.
	case len(rules) > 0:
		return &part{rules: rules}
	}
	return nil
}

func (f *finder) findInFields(o *plan.Outline, path string, rules []*rule) *part {
	fields := map[string]*part{}
	for _, field := range o.Fields {
		innerPath, innerRules := path, rules
		if !o.Union {
			innerPath = path + "." + field.Name
			fullName := o.Name + "." + field.Name
			if f.byPath {
				fullName = innerPath
			}
			innerRules = f.rulesOf(fullName, field.Label.Tags)
		}
		if inner := f.find(field.Type, innerPath, innerRules); inner != nil {
			fields[field.Name] = inner
		}
	}
	if len(fields) == 0 {
		return nil
	}
	f.encrypted[o.Name] = true
	return &part{fields: fields}
}

// rulesOf returns the rules that apply to a field, given the tags that the schema's text gives it.
func (r *Rules) rulesOf(fullName string, tags []string) []*rule {
	for _, pattern := range r.patterns {
		if pattern.names.MatchString(fullName) {
			tags = slices.Concat(tags, pattern.tags)
		}
	}
	return slices.DeleteFunc(slices.Clone(r.fields), func(one *rule) bool {
		selects := func(tag string) bool { return slices.Contains(one.tags, tag) }
		return len(one.tags) > 0 && !slices.ContainsFunc(tags, selects)
	})
}
