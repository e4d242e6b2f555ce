package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 2 * time.Second
	// foreignLakeRetry spares the lake's bill. It takes a restart to end that pause anyway.
	foreignLakeRetry = 5 * time.Minute
)

// follower keeps one table level with its topic.
//
// It handles every failure in one way. It commits what it has, says why it
// stopped, waits, and starts again by comparing the table with the topic. So a
// table is paused for exactly as long as that comparison fails.
type follower struct {
	service     *Service
	name, topic string
	settings    config.Table
	mask        string // the id of the settings' masks
	log         *slog.Logger
	lake        *lake.Owner // nil if there is none
	fenced      atomic.Bool // the lake has another owner
	leaving     atomic.Bool // it has stopped, for another node to go on

	table     atomic.Pointer[table.Table]    // nil until it is opened or created
	decoder   atomic.Pointer[decode.Decoder] // nil until the table first follows its topic
	stableEnd shared[stableEnd]
	lastTopic kafka.Topic   // belongs to stableEnd's call
	wake      chan struct{} // a load waits, or the topic changed
	retry     chan struct{} // a load found Kafka back
	committed chan struct{} // upkeep may be due
	marked    chan struct{} // the table may have missed deletes
	// tasks are run by the hot path between two runs: see withWriter.
	tasks chan func() error
	// riskyPasses counts the times that the table may have passed over a removed tombstone.
	riskyPasses atomic.Uint64

	acting sync.Mutex // held by an action that stops and starts the follower
	stop   func()

	// These belong to the running follower, or to the action that has stopped it.
	writer      *table.Writer
	bufferBytes int // its part of the service's
	// emptyAt is the last time at which the table had no row, nor had fetched one.
	emptyAt time.Time
	// warnedOf is the last record that the log said had changed a column's type.
	warnedOf     *recordID
	loggedUnused bool
	// knowsAge is set if the backlog already says when the table in the data directory was last caught up.
	knowsAge bool
	// claimed is what the lake gave for claimedEpoch, until that is on disk.
	claimed      []byte
	claimedEpoch uint64

	watch watch

	mu sync.Mutex
	standing
}

func (s *Service) newFollower(name, topic string) *follower {
	f := &follower{
		service: s, name: name, topic: topic, settings: s.Config.Table(topic), log: s.Log.With("table", name),
		wake: make(chan struct{}, 1), retry: make(chan struct{}, 1), committed: make(chan struct{}, 1),
		marked: make(chan struct{}, 1), tasks: make(chan func() error),
		standing: standing{backlog: backlog{caughtUpAt: time.Now()}, waiting: map[*stableEnd]bool{}, changed: make(chan struct{})},
	}
	f.watch.ended = make(chan struct{})
	f.stableEnd.call, f.mask = f.askStableEnd, f.settings.MaskID()
	if s.Lake != nil {
		f.lake = s.NewOwner(name, f.settings)
	}
	return f
}

// start runs the follower, its upkeep, its healing and its rolls until stop is called or the
// service closes. The caller holds the service's lock, so that the two do not race.
func (f *follower) start() {
	ctx, cancel := context.WithCancel(f.service.ctx)
	done := make(chan struct{})
	f.stop = func() {
		cancel()
		<-done
	}
	f.service.running.Go(func() {
		defer close(done)
		var upkeep sync.WaitGroup
		upkeep.Go(func() { f.keepUp(ctx) })
		upkeep.Go(func() { f.keepHealing(ctx) })
		if f.lake != nil {
			upkeep.Go(func() { f.keepRolling(ctx) })
		}
		f.run(ctx)
		upkeep.Wait()
	})
}

func (f *follower) run(ctx context.Context) {
	for wait := firstRetry; ctx.Err() == nil; wait = min(2*wait, lastRetry) {
		err := f.guard(func() error { return f.attempt(ctx) })
		if errors.Is(err, errPanic) {
			f.closeWriter()
		} else if saveErr := f.guard(f.save); saveErr != nil {
			err = saveErr
		}
		if err == nil || ctx.Err() != nil {
			continue
		}
		why := classify(err)
		if f.fail(why) {
			wait = firstRetry
		}
		if why.cause == status.OtherCluster && f.head() == nil {
			wait = foreignLakeRetry
		}
		sleep(ctx, wait, f.retry)
	}
}

var errPanic = errors.New("internal error")

// guard keeps a bug that one table meets from stopping the others.
func (f *follower) guard(do func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			f.log.Error("internal error: please report it", "stack", string(debug.Stack()))
			err = fmt.Errorf("%w: %v", errPanic, p)
		}
	}()
	return do()
}

// attempt follows the topic until something goes wrong. It returns nil if the
// topic changed, and should be looked at again.
func (f *follower) attempt(ctx context.Context) error {
	f.begin()
	if err := f.save(); err != nil {
		return err
	}
	if f.watched() && f.head() != nil {
		// Lookups need the index, also while the table is paused.
		if err := f.openWriter(ctx); err != nil {
			return err
		}
	}
	s, err := f.survey(ctx)
	if err != nil {
		return err
	}
	progress, loss := f.reconcile(s)
	if loss != nil {
		return f.remember(ctx, s, loss)
	}
	decoder, err := f.service.newDecoder(f.settings.DecodeOptions(), s)
	if err == nil {
		err = f.checkSettings(decoder)
	}
	if err != nil {
		return err
	}
	f.decoder.Store(decoder)
	f.pass(s)
	if err := f.openWriter(ctx); err != nil {
		return err
	}
	if err := f.resumeFrom(ctx, s, progress); err != nil {
		return err
	}
	return f.follow(ctx, s, decoder)
}

func (s *Service) newDecoder(options decode.Options, topic survey) (*decode.Decoder, error) {
	options.Topic, options.Compacted = topic.topic.Name, topic.cleanup.Compacts
	s.Registry.Supply(&options)
	options.Memory = s.Memory.LargeRecords
	decoder, err := decode.New(options)
	if err != nil {
		return nil, faultf(status.Settings, "%v", err)
	}
	return decoder, nil
}

func (f *follower) checkSettings(decoder *decode.Decoder) error {
	head := f.head()
	if err := cmp.Or(f.checkMask(), decoder.Check(decode.State{Schema: head.Schema, Decoding: head.Decoding})); err != nil {
		return faultf(status.Settings, "%v. Undo that change, or run `frazil rebuild %s`", err, f.name)
	}
	return nil
}

// checkMask reports rows that were stored under other masks than the settings'.
// They may hold what the settings hide, so none of them is served.
func (f *follower) checkMask() error {
	head := f.head()
	if head == nil || head.Blank() || head.Decoding.Mask == f.mask {
		return nil
	}
	return schema.CheckSetting("mask", f.mask, head.Decoding.Mask)
}

// head returns the current snapshot, or nil if there is no table yet.
func (f *follower) head() *table.Snapshot {
	if t := f.table.Load(); t != nil {
		return t.Head()
	}
	return nil
}

func (f *follower) openWriter(ctx context.Context) (err error) {
	if f.writer == nil {
		f.writer, err = f.table.Load().NewWriter(ctx, f.service.Memory)
	}
	return err
}

func (f *follower) closeWriter() {
	if f.writer != nil {
		f.writer.Close()
		f.writer = nil
	}
	f.account(0)
}

// save commits what the writer has accepted. A writer that cannot commit for
// now keeps its rows, so a full disk costs no rebuild of the index.
func (f *follower) save() error {
	if f.writer == nil || !f.writer.Pending() {
		return nil
	}
	f.note(func(s *standing) { s.committingSince = time.Now() })
	defer f.note(func(s *standing) { s.committingSince = time.Time{} })
	err := f.writer.Commit()
	if errors.Is(err, table.ErrWriterPoisoned) {
		f.closeWriter()
		return nil
	}
	if err == nil {
		f.account(0)
		f.announce()
		signal(f.committed)
		if f.writer.Progress.MissedDeletes != "" {
			signal(f.marked)
		}
	}
	return err
}

// account records how much memory the table's uncommitted rows hold, and
// returns that of all tables.
func (f *follower) account(bytes int) int64 {
	total := f.service.bufferBytes.Add(int64(bytes - f.bufferBytes))
	f.bufferBytes = bytes
	return total
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
