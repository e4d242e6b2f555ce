package jsonschema

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// maxURLBytes bounds an $id. Each is resolved against the one around it, so
// without a bound their sizes could add up to the square of the schema's.
const maxURLBytes = 2048

// node is a JSON value within a schema. A nil node is an absent one.
type node struct {
	*column.Node
	// id is unique among all the documents.
	id int
	// parts are the members or elements in order, and named finds either.
	parts []*node
	named map[string]*node
	// resource is the nearest value around this one that has a URL.
	resource *resource
}

// resource is what a reference starts from: a document, or a part with its own $id.
type resource struct {
	root    *node
	url     *url.URL
	anchors map[string]*node
}

func (n *node) get(name string) *node {
	if n == nil {
		return nil
	}
	return n.named[name]
}

func (n *node) all() []*node {
	if n == nil {
		return nil
	}
	return n.parts
}

func (n *node) text() string {
	if n == nil {
		return ""
	}
	return string(n.Bytes)
}

func (n *node) is(kind schema.Kind) bool { return n != nil && n.Kind == kind }

// documents holds a schema and those that it refers to.
type documents struct {
	// byName has each resource under its reference's name and under its URL.
	byName map[string]*resource
	nodes  int
}

func (d *documents) add(name, text string) (*node, error) {
	v, err := json.Append(nil, []byte(text), &plan.Scratch{MaxDepth: plan.MaxSchemaDepth})
	if err != nil {
		return nil, err
	}
	r := &resource{url: &url.URL{}, anchors: map[string]*node{}}
	if address := r.resolve(name); address != nil {
		r.url = address
	}
	r.root = d.index(v, r)
	d.byName[r.url.String()] = r.root.resource
	d.byName[name] = r.root.resource
	return r.root, nil
}

func (d *documents) index(v column.Value, r *resource) *node {
	d.nodes++
	n := &node{Node: &v[0], id: d.nodes, resource: r}
	if !n.Kind.Nested() {
		return n
	}
	for _, keyword := range []string{"$id", "id", "$anchor"} {
		id := v.Field(keyword)
		if id == nil || id[0].Kind != schema.String {
			continue
		}
		if text := string(id[0].Bytes); keyword == "$anchor" || strings.HasPrefix(text, "#") {
			n.resource.anchors[strings.TrimPrefix(text, "#")] = n
		} else if address := r.resolve(text); address != nil {
			n.resource = &resource{root: n, url: address, anchors: map[string]*node{}}
			d.byName[address.String()] = n.resource
		}
	}
	n.named = map[string]*node{}
	for part := range v.Parts() {
		name := string(part[0].Name)
		if n.Kind == schema.List {
			name = strconv.Itoa(len(n.parts))
		}
		n.named[name] = d.index(part, n.resource)
		n.parts = append(n.parts, n.named[name])
	}
	return n
}

// resolve returns the URL, without its fragment, that text names from r, or nil.
func (r *resource) resolve(text string) *url.URL {
	text, _, _ = strings.Cut(text, "#")
	address, err := r.url.Parse(text)
	if err != nil || len(address.String()) > maxURLBytes {
		return nil
	}
	return address
}

// follow returns the schema that n refers to with $ref. It returns nil if there
// is none among the documents: nothing is ever fetched.
func (d *documents) follow(n *node) *node {
	if !n.get("$ref").is(schema.String) {
		return nil
	}
	name, fragment, _ := strings.Cut(n.get("$ref").text(), "#")
	r := n.resource
	if name != "" {
		if r = d.byName[name]; r == nil {
			if address := n.resource.resolve(name); address != nil {
				r = d.byName[address.String()]
			}
		}
	}
	fragment, err := url.PathUnescape(fragment)
	if r == nil || err != nil {
		return nil
	}
	if fragment != "" && fragment[0] != '/' {
		return r.anchors[fragment]
	}
	target := r.root
	for _, step := range strings.Split(fragment, "/")[1:] {
		target = target.get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
	}
	return target
}
