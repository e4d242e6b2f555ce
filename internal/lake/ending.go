package lake

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/lake/bucket"
)

const (
	// endingsDir has an empty object for each name whose state may have endings.
	endingsDir = "_frazil/endings"
	// stampKey gets new contents whenever any name's endings have changed.
	stampKey = "_frazil/endings.stamp"
	// maxUndoneEndings is how many endings a name keeps that serve only to recognize old copies of dropped tables.
	maxUndoneEndings = 16
)

// ErrEnded means that the table was dropped or renamed, and so may not be written under this name.
var ErrEnded = errors.New("the lake says that the table was dropped or renamed")

// Ending records that a table has left its name, by a drop or a rename.
type Ending struct {
	Topic string `json:"topic"`
	// UUID is empty if the table had not been created, or was too damaged to say.
	UUID   string `json:"uuid,omitzero"`
	Millis int64  `json:"ms"`
	// RenamedTo is empty for a drop.
	RenamedTo string `json:"renamed_to,omitzero"`
	IsForced  bool   `json:"forced,omitzero"`
	// IsUndone is set once the topic may have a table of this name again.
	IsUndone bool `json:"undone,omitzero"`
}

// IsDrop reports whether the table was dropped, and not renamed.
func (e Ending) IsDrop() bool { return e.RenamedTo == "" }

// Endings are those of one name, oldest first. No method changes the list that it is called on.
type Endings []Ending

// Last returns the latest ending that matches, and whether there is one.
func (all Endings) Last(matches func(Ending) bool) (Ending, bool) {
	for _, e := range slices.Backward(all) {
		if matches(e) {
			return e, true
		}
	}
	return Ending{}, false
}

// Of returns the ending that keeps the topic from having a table of this name, and whether there is one.
func (all Endings) Of(topic string) (Ending, bool) {
	return all.Last(func(e Ending) bool { return e.Topic == topic && !e.IsUndone })
}

// OfCopy returns the ending that applies to a gateway's copy of a topic's table, and whether there is one.
// uuid is empty if there is no copy that can be read. A dropped table never comes back with the same UUID.
func (all Endings) OfCopy(topic, uuid string) (Ending, bool) {
	if uuid == "" {
		return all.Of(topic)
	}
	return all.Last(func(e Ending) bool { return e.UUID == uuid && (e.IsDrop() || !e.IsUndone) })
}

// With returns the list with another ending.
func (all Endings) With(e Ending) Endings { return append(slices.Clip(all), e) }

// Undo returns the list in which the topic may have the name again. Its endings then come last.
func (all Endings) Undo(topic string) Endings {
	var others, undone Endings
	for _, e := range all {
		if e.Topic == topic {
			e.IsUndone = true
			undone = append(undone, e)
		} else {
			others = append(others, e)
		}
	}
	return append(others, undone[max(len(undone)-maxUndoneEndings, 0):]...)
}

// vacancy is the part of a state which says that no table has the name. The state's last ending says why.
type vacancy struct {
	// IsCleared is set once the files of the last table have been removed. Only then may another take the name.
	IsCleared bool `json:"cleared"`
	// NewNameNumber is, for a rename, the number of the table's first state under its new name.
	NewNameNumber uint64 `json:"new_name_number,omitzero"`
}

func (s *state) lastEnding() Ending { return s.Endings[len(s.Endings)-1] }

// Past is what the lake says of the tables that have left a name.
type Past struct {
	Endings Endings
	// NeedsClearing is set if the last of them was dropped, and Owner.Clear has yet to remove its files.
	NeedsClearing bool
	// MovingTo is the new name of the last of them, while its files have yet to move there.
	MovingTo string
}

// NamesWithEndings returns the sorted names that a table may have left.
func (l *Lake) NamesWithEndings(ctx context.Context) (names []string, err error) {
	keys, err := l.Bucket.List(ctx, endingsDir)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if name := path.Base(key); !strings.HasPrefix(name, bucket.TempPrefix) {
			names = append(names, name)
		}
	}
	return names, err
}

// EndingsStamp returns a text that changes when any name's endings do, or soon afterwards.
func (l *Lake) EndingsStamp(ctx context.Context) (string, error) {
	stamp, err := bucket.Read(ctx, l.Bucket, stampKey)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(stamp), err
}

// Past returns what has left a name. If a rename was interrupted before the table
// had its new name, it first finishes that, so that no caller sees a table with no name.
func (l *Lake) Past(ctx context.Context, name string) (past Past, err error) {
	err = retryRaces(func() error {
		s, err := l.states(name).latest(ctx, nil)
		if err != nil || s == nil {
			return err
		}
		isUncleared := s.Vacancy != nil && !s.Vacancy.IsCleared
		past = Past{Endings: s.Endings, NeedsClearing: isUncleared && s.lastEnding().IsDrop()}
		if isUncleared && !s.lastEnding().IsDrop() {
			past.MovingTo = s.lastEnding().RenamedTo
			return l.giveNewName(ctx, name, s)
		}
		return nil
	})
	return past, err
}

// Revive lets a topic whose table was dropped have a new table of that name, and
// returns the name's endings. The dropped table's files must have been cleared.
func (l *Lake) Revive(ctx context.Context, name, topic string) (endings Endings, err error) {
	err = retryRaces(func() error {
		s, err := l.states(name).latest(ctx, nil)
		if err != nil || s == nil {
			return err
		}
		endings = s.Endings
		if _, isEnded := endings.Of(topic); !isEnded {
			return nil
		}
		if s.Vacancy == nil || !s.Vacancy.IsCleared {
			return fmt.Errorf("%w: another table has the name %s, or is still leaving it", ErrTaken, name)
		}
		next := *s
		next.Endings = endings.Undo(topic)
		endings = next.Endings
		return l.changeEndings(ctx, name, &next)
	})
	return endings, err
}

// changeEndings stores next, which is a copy of a name's state with other endings, as that state's successor.
func (l *Lake) changeEndings(ctx context.Context, name string, next *state) error {
	if err := l.Bucket.Put(ctx, endingsDir+"/"+name, strings.NewReader("")); err != nil {
		return err
	}
	if _, err := l.writeState(ctx, name, next); err != nil {
		return err
	}
	_ = l.stamp(ctx) // the step that follows each change does it again, in case of a failure or a crash here
	return nil
}

// stamp tells the other nodes that some name's endings have changed.
func (l *Lake) stamp(ctx context.Context) error {
	return l.Bucket.Put(ctx, stampKey, strings.NewReader(rand.Text()))
}

// retryRaces runs step, and again if another state was written first.
func retryRaces(step func() error) (err error) {
	const attempts = 3
	for range attempts {
		if err = step(); !errors.Is(err, ErrRaced) {
			break
		}
	}
	return err
}
