package lake_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	icebergtable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/publish"
	"github.com/frazil-io/frazil/internal/table"
)

// checkChanges reads a snapshot as an incremental reader does: only the manifests and
// the entries that carry its id. Those must turn its parent's files into its own.
func (s *simulation) checkChanges(metadata icebergtable.Metadata, snapshot *icebergtable.Snapshot) (deleted int) {
	dataAndDeletes := func(of *icebergtable.Snapshot) []string {
		return slices.DeleteFunc(s.files(of), func(key string) bool { return strings.HasSuffix(key, ".avro") })
	}
	var files []string
	if snapshot.ParentSnapshotID != nil {
		parent := metadata.SnapshotByID(*snapshot.ParentSnapshotID)
		if parent == nil {
			return 0
		}
		files = dataAndDeletes(parent)
	}
	manifests, err := snapshot.Manifests(s.store)
	require.NoError(s, err)
	for _, m := range manifests {
		require.Equal(s, snapshot.SnapshotID, m.SnapshotID())
		counts := map[iceberg.ManifestEntryStatus]int32{}
		for entry, err := range m.Entries(s.store, false) {
			require.NoError(s, err)
			key := keyOf(entry.DataFile().FilePath())
			counts[entry.Status()]++
			changed := entry.Status() != iceberg.EntryStatusEXISTING
			require.Equal(s, changed, entry.SnapshotID() == snapshot.SnapshotID, key)
			switch entry.Status() {
			case iceberg.EntryStatusADDED:
				files = append(files, key)
			case iceberg.EntryStatusDELETED:
				require.Contains(s, files, key)
				require.Empty(s, entry.DataFile().LowerBoundValues(), "the values of erased rows")
				files = slices.DeleteFunc(files, func(other string) bool { return other == key })
				deleted++
			}
		}
		require.Equal(s, counts[iceberg.EntryStatusADDED], m.AddedDataFiles())
		require.Equal(s, counts[iceberg.EntryStatusDELETED], m.DeletedDataFiles())
	}
	require.ElementsMatch(s, dataAndDeletes(snapshot), files)
	return deleted
}

func TestRetentionShowsInAColdLogAsDeletedFiles(t *testing.T) {
	s := newSimulation(t, 0, table.Log)
	s.clock = s.clock.Add(2 * options.LogRetention)
	s.maintain()
	s.roll()
	loaded := s.load("log")
	current := loaded.CurrentSnapshot()
	require.Equal(t, icebergtable.OpOverwrite, current.Summary.Operation)
	require.Equal(t, "0", current.Summary.Properties["total-records"])
	require.NotEmpty(t, current.Summary.Properties["deleted-records"])
	require.Positive(t, s.checkChanges(loaded.Metadata(), current))
}

func TestARollRepairsAColdTableWhoseManifestHasGone(t *testing.T) {
	s := newSimulation(t, 0)
	delete(s.store.files, keyOf(s.load("live").CurrentSnapshot().ManifestList))
	s.work()
	s.roll()
	require.Nil(t, s.load("live").CurrentSnapshot().ParentSnapshotID)
	require.EqualValues(t, len(s.records), s.checkCold())
}

// The state of one roll arrives late, after the next has written its manifests for another parent.
func TestARollThatIsRepeatedWithAnotherParent(t *testing.T) {
	s := newSimulation(t, 0)
	s.client.coin = func() bool { return false }
	s.work()
	s.client.before = func(_, key string) error {
		if strings.Contains(key, "-after-") { // the state is next but one
			s.client.armed, s.client.kind, s.client.skip = true, stalled, 2
		}
		return nil
	}
	require.ErrorIs(t, s.owner.Roll(t.Context(), s.table), errInjected)
	require.Len(t, s.late, 1)
	s.work()
	s.client.before = func(_, key string) error {
		if strings.Contains(key, "-after-") && len(s.late) > 0 {
			s.late[0]()
			s.late = nil
		}
		return nil
	}
	parent := s.load("live").CurrentSnapshot().SnapshotID
	s.roll()
	require.Greater(t, *s.load("live").CurrentSnapshot().ParentSnapshotID, parent)
	require.EqualValues(t, len(s.records), s.checkCold())
}

func TestARollOutlastsItsSnapshot(t *testing.T) {
	for seed, format := range map[uint64]publish.Format{0: publish.V2, 4: publish.Compacted} {
		t.Run(string(format), func(t *testing.T) {
			s := newSimulation(t, seed)
			for range 10 {
				s.work()
			}
			began, snapshot, uploads := len(s.records), s.table.Head().ID, 0
			s.client.before = func(_, key string) error {
				uploads++
				if uploads == 1 { // it takes so long that maintenance replaces every chunk
					for range 30 {
						s.work()
					}
					s.clock = s.clock.Add(2 * options.LogRetention)
					for range 10 {
						s.work()
					}
				}
				return nil
			}
			require.NoError(t, s.owner.Roll(t.Context(), s.table))
			_, err := s.table.At(snapshot)
			require.ErrorIs(t, err, table.ErrNoSnapshot)
			require.EqualValues(t, began, s.checkCold())
			require.Zero(t, s.table.Leases())
			s.roll()
			s.checkLive()
		})
	}
}

func TestAChangeOfMaskEndsARoll(t *testing.T) {
	s := newSimulation(t, 0)
	rolled := len(s.records)
	for range 10 {
		s.work()
	}
	s.client.before = func(method, key string) error {
		if method == "PUT" && strings.HasSuffix(key, ".parquet") {
			s.client.before = nil
			require.NoError(t, s.table.Restart(s.table.Head().Progress, table.Epoch(s.table.Head().ID)+1, "a mask"))
		}
		return nil
	}
	require.ErrorIs(t, s.owner.Roll(t.Context(), s.table), table.ErrErased)
	require.Empty(t, s.table.Chunks())
	require.Zero(t, s.table.Leases())
	require.EqualValues(t, rolled, s.checkCold())
}

func TestARefusedRemovalShowsAndHoldsUpNothingElse(t *testing.T) {
	for _, kind := range []string{".parquet", ".state"} {
		t.Run(kind, func(t *testing.T) {
			s := newSimulation(t, 0)
			first := slices.Sorted(maps.Keys(s.store.files))
			held := first[slices.IndexFunc(first, func(key string) bool { return strings.HasSuffix(key, kind) })]
			s.client.before = func(method, key string) error {
				if method == "DELETE" && key == held {
					return errInjected
				}
				return nil
			}
			for range 12 {
				s.work()
				s.clock = s.clock.Add(options.LogRetention)
				_ = s.owner.Roll(t.Context(), s.table)
			}
			for range 3 { // also with nothing new to roll
				err := s.owner.Roll(t.Context(), s.table)
				require.ErrorIs(t, err, errInjected)
				require.ErrorContains(t, err, held)
			}
			require.EqualValues(t, len(s.records), s.checkCold())
			require.Equal(t, s.clock, s.owner.RollStatus().CaughtUpAt)
			for _, key := range first {
				if strings.HasSuffix(key, ".avro") {
					require.NotContains(t, s.store.files, key)
				}
			}

			s.client.before = nil
			s.roll()
			require.NotContains(t, s.store.files, held)
		})
	}
}
