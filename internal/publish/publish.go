// Package publish turns a table's backup in the lake into cold tables: ordinary Iceberg
// tables, which engines read with no gateway. It can also register them in the user's catalog.
//
// It implements lake.Publisher. Package lake decides when a roll happens and who
// may write, and knows nothing of Iceberg. docs/format.md describes the files.
package publish

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/table"
)

// Format is how a cold table hides superseded rows.
type Format string

// The formats.
const (
	V2        Format = "v2"        // position delete files
	V3        Format = "v3"        // deletion vectors
	Compacted Format = "compacted" // v2 with rewritten data files, and no delete files
)

// Settings say how one table is published.
type Settings struct {
	// Namespaces are those to publish besides live.
	Namespaces []table.Namespace
	Format     Format
	// History is how long a cold snapshot stays after it stops being current.
	History time.Duration
}

// record is what the table's state stores for the publisher: a cold table
// for each namespace, or nil for one that was never published.
type record [table.Namespaces]*coldTable

// Iceberg publishes one table as an Iceberg table in each of its published namespaces.
type Iceberg struct {
	lake     *lake.Lake
	catalog  *Catalog
	settings Settings

	loaded record
	// isPlaced is set once the metadata files of loaded are known to be in the lake.
	isPlaced bool
	// keepUntil delays expiry after a failure to publish, because readers
	// then saw an old snapshot for longer than the record says.
	keepUntil time.Time
}

// NewIceberg returns a publisher for one table. catalog is nil if the cold tables are registered nowhere.
func NewIceberg(l *lake.Lake, catalog *Catalog, s Settings) *Iceberg {
	return &Iceberg{lake: l, catalog: catalog, settings: s}
}

// Load implements lake.Publisher.
func (p *Iceberg) Load(stored json.RawMessage) error {
	var loaded record
	if err := json.Unmarshal(stored, &loaded); err != nil {
		return err
	}
	p.loaded = loaded
	p.isPlaced = false
	return nil
}

// isEnabled reports whether a namespace has a cold table. One that was ever published
// stays so whatever the settings say, since a table that stopped advancing would mislead.
func (p *Iceberg) isEnabled(n table.Namespace) bool {
	return n == table.Live || slices.Contains(p.settings.Namespaces, n) || p.loaded[n] != nil
}

// shouldShow reports whether the namespace's cold table is to show s. No snapshot is
// shown before the table has first caught up, since it would hold only part of the topic.
// The exception is the empty snapshot of a view that cannot be filled: see Progress.IsWithdrawn.
func (p *Iceberg) shouldShow(n table.Namespace, s *table.Snapshot) bool {
	return s.Progress.CaughtUp && p.isEnabled(n) || s.Progress.IsWithdrawn && p.loaded[n] != nil
}

// Lacks implements lake.Publisher.
func (p *Iceberg) Lacks(s *table.Snapshot) bool {
	for n, c := range p.loaded {
		if c == nil && p.shouldShow(table.Namespace(n), s) {
			return true
		}
	}
	return false
}

// HasExpired implements lake.Publisher.
func (p *Iceberg) HasExpired(now time.Time) bool { return p.afterExpiry(now) != p.loaded }

// afterExpiry returns the loaded record without what stopped being current more than History ago.
func (p *Iceberg) afterExpiry(now time.Time) record {
	next := p.loaded
	for n, c := range next {
		if c != nil && !now.Before(p.keepUntil) {
			next[n] = c.afterExpiry(now.Add(-p.settings.History).UnixMilli())
		}
	}
	return next
}

// Footprint implements lake.Publisher.
func (p *Iceberg) Footprint(l lake.Layout) lake.Footprint {
	var f lake.Footprint
	for n := range table.Namespace(table.Namespaces) {
		if p.isEnabled(n) {
			f.Dirs = append(f.Dirs, metadataDir(l.Dir(n)))
		}
		if c := p.loaded[n]; c != nil {
			f.Needed = append(f.Needed, c.neededKeys(l.Dir(n))...)
		}
	}
	// A metadata file past the loaded version is another writer's.
	f.IsEntryPoint = func(key string) bool {
		if !strings.HasSuffix(key, metadataSuffix) {
			return false
		}
		for n, c := range p.loaded {
			if version, ok := parseVersion(l.Dir(table.Namespace(n)), key); ok {
				return c != nil && version <= c.Version
			}
		}
		return false
	}
	return f
}

// Prepare implements lake.Publisher.
func (p *Iceberg) Prepare(ctx context.Context, d lake.Draft) (json.RawMessage, error) {
	next := p.afterExpiry(d.Began)
	for n := range table.Namespace(table.Namespaces) {
		at := site{lake: p.lake, layout: d.Layout, namespace: n}
		if d.Snapshot != nil && p.shouldShow(n, d.Snapshot) {
			w := snapshotWriter{site: at, files: d.Files, snapshot: d.Snapshot, lease: d.Lease}
			advanced, err := w.advance(ctx, next[n], p.settings.Format)
			if err != nil {
				return nil, err
			}
			next[n] = advanced
		}
		if c := next[n]; c != nil && c.Metadata == nil {
			c.renderMetadata(at.renderer(c))
		}
	}
	return json.Marshal(next)
}

// Publish implements lake.Publisher. It writes only what is not in place.
func (p *Iceberg) Publish(ctx context.Context, l lake.Layout, files *lake.Inventory) error {
	for n, c := range p.loaded {
		if c == nil {
			continue
		}
		m := metadataFiles{bucket: p.lake.Bucket, files: files, dir: l.Dir(table.Namespace(n))}
		if err := m.show(ctx, c, p.isPlaced); err != nil {
			p.isPlaced = false
			p.delayExpiry()
			return err
		}
	}
	p.isPlaced = true
	return nil
}

// Register implements lake.Publisher.
func (p *Iceberg) Register(ctx context.Context, l lake.Layout) error {
	if p.catalog == nil {
		return nil
	}
	for n, c := range p.loaded {
		if c == nil {
			continue
		}
		if err := p.catalog.register(ctx, l, table.Namespace(n), c.Metadata); err != nil {
			p.delayExpiry()
			return err
		}
	}
	return nil
}

func (p *Iceberg) delayExpiry() { p.keepUntil = p.lake.Now().Add(p.settings.History) }
