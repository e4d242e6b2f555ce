package config

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"time"
)

// Revision returns a text that differs between two configs of this process if they give the topic's table
// different settings. That includes the values of secrets, and the contents that its schema files had at Check.
func (c *Config) Revision(topic string) string {
	t := c.Table(topic)
	// These change nothing about the table, and so must not interrupt it.
	t.forAllTables = Defaults{}
	if len(t.Mask) == 0 {
		t.MaskKey = ""
	}
	var files []string
	for _, path := range t.schemaPaths() {
		files = append(files, c.fileDigests[path])
	}
	var catalog Lake
	if t.StartFrom != nil && t.StartFrom.Table != "" { // An import may sign in with the credentials of lake_catalog.
		catalog = t.StartFrom.CatalogSettings(c.Lake)
	}
	return digest(t, files, catalog)
}

// CheckTable returns the mistake, if the entries under tables that match the topic are not valid together.
func (c *Config) CheckTable(topic string) error {
	t := c.Table(topic)
	if err := t.check(); err != nil {
		return fmt.Errorf("the entries under tables that match topic %s: %w", topic, err)
	}
	return nil
}

func (t *Table) schemaPaths() []string {
	if t.DescriptorFile == "" {
		return t.SchemaFiles
	}
	return append(slices.Clone(t.SchemaFiles), t.DescriptorFile)
}

// digestFiles notes what the files that tables name hold now.
func (c *Config) digestFiles() error {
	c.fileDigests = map[string]string{}
	for _, r := range c.rules {
		t, _ := r.applyTo(Table{}) // compileRules has decoded it once
		for _, path := range t.schemaPaths() {
			contents, err := os.ReadFile(path)
			if err != nil {
				return fmt.Errorf("tables.%s: %w", r.pattern, err)
			}
			c.fileDigests[path] = digest(string(contents))
		}
	}
	return nil
}

// digestKey never leaves the process, so a digest cannot be used to test guesses of a secret.
var digestKey = []byte(rand.Text())

// digest hashes values with all that they hold. An empty list or map counts as a nil one.
func digest(values ...any) string {
	hash := hmac.New(sha256.New, digestKey)
	writeValue(hash, reflect.ValueOf(values))
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// writeValue uses reflection so that it covers the settings that are added later. No encoder would
// do, since a Secret hides itself from all of them.
func writeValue(out io.Writer, v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		fmt.Fprintf(out, "%q", v.String())
	case reflect.Pointer, reflect.Interface:
		fmt.Fprintf(out, "%t,", v.IsNil())
		// Go fills in the local time zone when it is first used.
		if !v.IsNil() && v.Type() != reflect.TypeFor[*time.Location]() {
			writeValue(out, v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			writeValue(out, v.Field(i))
		}
	case reflect.Slice, reflect.Array:
		fmt.Fprintf(out, "%d,", v.Len())
		for i := range v.Len() {
			writeValue(out, v.Index(i))
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		fmt.Fprintf(out, "%d,", len(keys))
		for _, key := range keys {
			writeValue(out, key)
			writeValue(out, v.MapIndex(key))
		}
	default:
		fmt.Fprintf(out, "%#v,", v)
	}
}
