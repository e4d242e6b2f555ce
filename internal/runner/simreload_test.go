package runner_test

import (
	"context"
	"maps"
	"slices"

	"github.com/frazil-io/frazil/internal/table"
)

func (s *simulation) editFile(edit func(*configFile)) {
	next := *s.file
	next.revisions = maps.Clone(next.revisions)
	edit(&next)
	s.file = &next
}

// editAndReload changes the config file, and has one node read it. The others do when they next start or reload.
func (s *simulation) editAndReload(n *node, name string) {
	roll := s.steps.IntN(10)
	s.editFile(func(f *configFile) {
		f.unserved = ""
		switch roll {
		case 0:
			f.maskID += "m"
		case 1:
			f.unserved = name
		default:
			f.revisions[name]++
		}
	})
	s.reload(n, name)
}

// reload has a node apply the config file, while a reader holds a lease on one table.
func (s *simulation) reload(n *node, name string) {
	file := s.file
	s.request(n, "reload", func(ctx context.Context, p *process) error {
		if !p.isReloading.CompareAndSwap(false, true) {
			return nil
		}
		defer p.isReloading.Store(false)
		p.reloads.Add(1)
		defer p.reloads.Add(1)

		set := p.set.Load()
		var lease *table.Lease
		before, wasServed := set.Table(name)
		if wasServed {
			lease = before.LeaseHead()
			defer lease.Release()
		}
		wasKnown := set.SourceOf(name) != ""
		earlier := p.file.Swap(file)
		changes := set.Reconfigure(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		p.applied.Store(file)
		s.count("reload")

		isLeftOut, hasNewMask := file.unserved == name, file.maskID != earlier.maskID
		isChanged := wasKnown && !isLeftOut && (hasNewMask || file.revisions[name] != earlier.revisions[name])
		if slices.Contains(changes.Changed, name) != isChanged ||
			slices.Contains(changes.Removed, name) != (wasKnown && isLeftOut) {
			s.failf("a reload from %+v to %+v reports %+v", earlier, file, changes)
		}
		after, isServed := set.Table(name)
		switch {
		case isLeftOut && isServed:
			s.failf("%s still serves %s, which its file leaves out", p.node.name, name)
		case isLeftOut || !wasServed || s.isCluster(): // where a table may move at any time
		case !hasNewMask && after != before:
			s.failf("a reload has closed table %s", name)
		case !hasNewMask:
			s.count("lease over a reload")
		case lease.IsRevoked():
			s.count("lease revoked by a reload")
		case !lease.Snapshot.Blank():
			s.failf("a lease on %s outlasts a new mask", name)
		}
		return nil
	})
}
