// Package encryption decrypts what Confluent's serializers encrypted.
//
// A schema's rules say which fields are encrypted, by their tags, or that the whole payload is. Each
// rule uses a data key of the schema's subject. The registry keeps that key, itself encrypted by a key
// that only producers and consumers have.
package encryption

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Contract is the part of a registry's answer that says what is encrypted.
type Contract struct {
	Metadata Metadata
	RuleSet  RuleSet
}

// Metadata is a schema's metadata, as the registry returns it.
type Metadata struct {
	// Tags are by a pattern of fields' full names.
	Tags       map[string][]string `json:"tags"`
	Properties map[string]string   `json:"properties"`
}

// RuleSet is a schema's rule set, as the registry returns it.
type RuleSet struct {
	DomainRules   []ContractRule `json:"domainRules"`
	EncodingRules []ContractRule `json:"encodingRules"`
}

// ContractRule is a rule of any type, as the registry returns it.
type ContractRule struct {
	Type     string            `json:"type"`
	Mode     string            `json:"mode"`
	Tags     []string          `json:"tags"`
	Params   map[string]string `json:"params"`
	Disabled bool              `json:"disabled"`
}

// Rules are the encryption rules of one schema. They are safe for concurrent use.
type Rules struct {
	fields, payload []*rule
	patterns        []tagPattern
	// plans has a *Plan for each *plan.Plan of the schema that has been met: one for each Protobuf message.
	plans sync.Map
}

// Rules returns nil if the contract encrypts nothing.
func (c *Contract) Rules() (_ *Rules, err error) {
	r := &Rules{
		fields:  c.rules(c.RuleSet.DomainRules, "ENCRYPT"),
		payload: c.rules(c.RuleSet.EncodingRules, "ENCRYPT_PAYLOAD"),
	}
	if len(r.fields)+len(r.payload) == 0 {
		return nil, nil
	}
	r.patterns, err = c.tagPatterns()
	return r, err
}

// rule is a rule that encrypts.
type rule struct {
	// tags select its fields. With none it takes every string and all bytes.
	tags               []string
	keyName, algorithm string
	// rotates is set if each ciphertext starts with the version of its data key.
	rotates bool
}

// tagPattern gives tags to the fields whose full names it matches.
type tagPattern struct {
	names *regexp.Regexp
	tags  []string
}

// rules returns the rules of the type that a producer applies, in the order that undoes them.
func (c *Contract) rules(all []ContractRule, ruleType string) (found []*rule) {
	for _, r := range slices.Backward(all) {
		if r.Disabled || !strings.EqualFold(r.Type, ruleType) || !strings.HasPrefix(strings.ToUpper(r.Mode), "WRITE") {
			continue
		}
		parameter := func(name string) string { return cmp.Or(r.Params[name], c.Metadata.Properties[name]) }
		expiryDays, _ := strconv.Atoi(parameter("encrypt.dek.expiry.days")) // No serializer runs with a bad one.
		found = append(found, &rule{
			tags: r.Tags, keyName: parameter("encrypt.kek.name"), rotates: expiryDays > 0,
			algorithm: cmp.Or(parameter("encrypt.dek.algorithm"), aes256GCM),
		})
	}
	return found
}

// wildcards turns the wildcards of a quoted pattern into a regular expression. Only ** matches a dot.
var wildcards = strings.NewReplacer(`\*\*\.\*`, `.*`, `\*\*`, `.*`, `\*`, `[^.]*`, `\?`, `[^.]`)

func (c *Contract) tagPatterns() (patterns []tagPattern, _ error) {
	for pattern, tags := range c.Metadata.Tags {
		names, err := regexp.Compile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$")
		if err != nil {
			return nil, fmt.Errorf("the pattern of the tags %q: %w", tags, err)
		}
		patterns = append(patterns, tagPattern{names, tags})
	}
	return patterns, nil
}
