package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// Roll brings the lake up to the table's last commit. With nothing to add or to
// expire it writes nothing.
func (o *Owner) Roll(ctx context.Context, t *table.Table) error { return o.rollInTurn(ctx, t, false) }

// RollLast is Roll even for a commit of upkeep, so that the next owner has the
// snapshot that readers have reached.
func (o *Owner) RollLast(ctx context.Context, t *table.Table) error {
	return o.rollInTurn(ctx, t, true)
}

func (o *Owner) rollInTurn(ctx context.Context, t *table.Table, last bool) error {
	select {
	case o.lake.turns <- struct{}{}:
		defer func() { <-o.lake.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return o.do(ctx, func() error { return o.roll(ctx, t, last) })
}

func (o *Owner) roll(ctx context.Context, t *table.Table, last bool) error {
	if err := o.sync(ctx, t); err != nil {
		return err
	}
	// A catalog that is away, or a file that cannot be removed, holds up neither the copy nor the metadata files.
	unfinished, err := o.publish(ctx, t)
	if err != nil {
		return err
	}
	began, head := o.lake.Now(), t.Head()
	next := state{UUID: t.UUID()}
	if o.last != nil {
		next = *o.last
	}
	next.Epoch = table.Epoch(head.ID)
	expired := o.expire(&next, began)
	due := o.due(t, head) || last && head.ID != o.last.Header.ID
	// Only the writing of a state finds the earlier states that are still there.
	retrying := errors.Is(o.RollStatus().Err, errNotRemoved)
	if due || expired || o.held == nil || len(o.garbage(t)) > 0 {
		if err := o.list(ctx, t); err != nil {
			return err
		}
		if due {
			if err := o.upload(ctx, t, head, &next, began); err != nil {
				return err
			}
		}
		// Files are removed only after a new state. That shuts out an earlier write
		// still on its way, and proves that what was listed is no other owner's.
		if due || expired || retrying || len(o.garbage(t)) > 0 {
			unfinished, err = o.conclude(ctx, t, &next)
			if err != nil {
				return err
			}
		}
		o.noteCopies(t)
	}
	standing := o.RollStatus()
	standing.Header, standing.CaughtUpAt = o.last.Header, began
	o.status.Store(&standing)
	return unfinished
}

// conclude writes the state, publishes it, and removes what it leaves behind.
// unfinished is an error of the catalog or of a removal, after which the roll still counts.
func (o *Owner) conclude(ctx context.Context, t *table.Table, next *state) (unfinished, err error) {
	o.renderMetadata(t, next)
	needless, err := o.write(ctx, next)
	if err != nil {
		return nil, err
	}
	unregistered, err := o.publish(ctx, t)
	if err != nil {
		return nil, err
	}
	if unregistered == nil { // or the catalog's snapshot could lose its files
		needless = append(o.garbage(t), needless...)
	}
	return errors.Join(unregistered, o.remove(ctx, needless)), nil
}

var errNotRemoved = errors.New("cannot remove")

// remove goes on past a file that the store keeps, such as one under a hold, so that
// the others are still erased. It gives up on a store that fails every request.
func (o *Owner) remove(ctx context.Context, keys []string) (first error) {
	const maxFailuresInARow = 32
	failures := 0
	for _, key := range keys {
		err := o.lake.Bucket.Delete(ctx, key)
		if err == nil {
			failures = 0
			delete(o.held, key)
			continue
		}
		if first == nil {
			first = fmt.Errorf("%w %s/%s, which is no longer needed: %w", errNotRemoved, o.lake.Location, key, err)
		}
		failures++
		if failures == maxFailuresInARow || ctx.Err() != nil || errors.Is(err, bucket.ErrStalled) {
			break
		}
	}
	return first
}

// Behind reports whether a table at head has read anything that it had not at rolled, which may be nil.
func Behind(rolled, head *table.Header) bool {
	return rolled == nil || rolled.NextSeq != head.NextSeq || !rolled.Progress.Equal(head.Progress)
}

// due reports whether head is worth a roll. Upkeep alone is not, unless it took
// rows away, or fills the disk.
func (o *Owner) due(t *table.Table, head *table.Snapshot) bool {
	if o.last == nil || Behind(o.last.Header, head.Header) || o.crowded(t) {
		return true
	}
	for v, now := range head.Totals {
		then := o.last.Header.Totals[v]
		unpublished := o.publishes(table.Namespace(v), head) && o.last.Cold[v] == nil
		if unpublished || now.Rows-now.Superseded != then.Rows-then.Superseded || o.settings.Erases && now.Rows != then.Rows {
			return true
		}
	}
	return false
}

// crowded reports whether the chunks that the lake lacks take much of the disk
// that the cache was meant to have.
func (o *Owner) crowded(t *table.Table) bool {
	var lacking int64
	for _, c := range t.Chunks() {
		if _, held := o.held[chunkKey(t, c)]; !held {
			lacking += c.Bytes
		}
	}
	return o.held != nil && lacking > o.lake.CacheBytes/4
}

// upload writes all that next needs to be the state of s, and makes it so.
func (o *Owner) upload(ctx context.Context, t *table.Table, s *table.Snapshot, next *state, began time.Time) (err error) {
	next.Millis, next.Header, next.Chunks = began.UnixMilli(), s.Header, nil
	if next.Table, err = t.Export(s); err != nil {
		return err
	}
	// The uploads may take longer than s stays in the table's history.
	lease := t.Lease(slices.Concat(s.Lists[table.Live].Parts, s.Lists[table.Log].Parts,
		s.Lists[table.Deleted].Parts, s.Lists[table.Rejected].Parts))
	defer lease.Release()
	earlier := t.Chunks()
	for _, list := range s.Lists {
		for _, p := range list.Parts {
			if err := o.uploadChunk(ctx, t, lease, p.Chunk); err != nil {
				return err
			}
			next.Chunks = append(next.Chunks, chunkKey(t, p.Chunk))
		}
	}
	slices.Sort(next.Chunks)
	next.Chunks = slices.Compact(next.Chunks)
	if o.crowded(t) { // by chunks that only earlier snapshots have
		for _, c := range earlier {
			one := t.Lease([]table.Part{{Chunk: c}})
			err := o.uploadChunk(ctx, t, one, c)
			one.Release()
			if err != nil && !errors.Is(err, table.ErrNoChunk) {
				return err
			}
		}
	}
	for v := range table.Namespace(table.Namespaces) {
		if o.publishes(v, s) {
			if next.Cold[v], err = o.advance(ctx, t, lease, s, v, next.Cold[v]); err != nil {
				return err
			}
		}
	}
	return nil
}

// publishes reports whether s is for the view's cold table. Half a table is not.
func (o *Owner) publishes(v table.Namespace, s *table.Snapshot) bool {
	return s.Progress.CaughtUp && o.hasCold(v)
}

// hasCold is true too of a view that was ever published, since a frozen table would mislead.
func (o *Owner) hasCold(v table.Namespace) bool {
	return v == table.Live || slices.Contains(o.settings.Namespaces, v) || o.last != nil && o.last.Cold[v] != nil
}

func (o *Owner) uploadChunk(ctx context.Context, t *table.Table, lease *table.Lease, c *chunk.Chunk) error {
	key := chunkKey(t, c)
	if o.held[key] == c.Bytes {
		return nil
	}
	file, err := lease.OpenWhole(ctx, c.ID)
	if err != nil {
		return err
	}
	defer file.Close()
	return o.put(ctx, key, file, c.Bytes)
}

func (o *Owner) put(ctx context.Context, key string, contents io.Reader, size int64) error {
	if err := o.lake.Bucket.Put(ctx, key, contents); err != nil {
		return fmt.Errorf("write %s/%s: %w", o.lake.Location, key, err)
	}
	o.held[key] = size
	return nil
}

// list finds the files that the table wrote, by their names. It passes over all others.
func (o *Owner) list(ctx context.Context, t *table.Table) error {
	held := map[string]int64{}
	for v := range table.Namespace(table.Namespaces) {
		var dirs []string
		if v != table.Log {
			dirs = append(dirs, "/data")
		}
		if o.hasCold(v) {
			dirs = append(dirs, "/metadata")
		}
		for _, dir := range dirs {
			found, err := o.lake.Bucket.List(ctx, viewDir(v, o.name)+dir)
			if err != nil {
				return err
			}
			for key, size := range found {
				name := path.Base(key)
				if version, ok := parseVersion(name); ok && o.last != nil && o.last.Cold[v] != nil && version <= o.last.Cold[v].Version ||
					strings.HasPrefix(name, ownPrefix(t)) || strings.HasPrefix(name, bucket.TempPrefix) {
					held[key] = size
				}
			}
		}
	}
	o.held = held
	return nil
}

// garbage returns the held files that neither the last state nor a local snapshot needs.
func (o *Owner) garbage(t *table.Table) []string {
	if o.last == nil {
		return nil
	}
	garbage := maps.Clone(o.held)
	for _, c := range t.Chunks() {
		delete(garbage, chunkKey(t, c))
	}
	for _, key := range o.last.Chunks {
		delete(garbage, key)
	}
	for v, c := range o.last.Cold {
		for _, key := range c.keys(viewDir(table.Namespace(v), o.name)) {
			delete(garbage, key)
		}
	}
	// Metadata goes first, so that none outlives a file that it names.
	rank := func(key string) int { return -strings.Count(key, metadataSuffix) }
	return slices.SortedFunc(maps.Keys(garbage), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
}

func (o *Owner) noteCopies(t *table.Table) {
	for _, c := range t.Chunks() {
		if o.last != nil && o.held[chunkKey(t, c)] == c.Bytes {
			t.Copied(c.ID)
		}
	}
}
