package runner_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/table"
)

// namesOfA are the names that the table of source a is given.
var namesOfA = []string{"a", "x", "y"}

// TestDropsAndRenamesUnderFaults drops, revives and renames one table, alone and in clusters. Each command meets
// lost requests, a failing disk, or a crash at some point of its work. It must then take effect whole or not at
// all, with no further command, and a command that has answered must have taken effect.
func TestDropsAndRenamesUnderFaults(t *testing.T) {
	warmUp(t)
	events := &tally{counts: map[string]int{}}
	for seed := range uint64(*wantFaults / 250) {
		seed += *firstSeed
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e := endingSimulation{simulation: newSimulation(t, seed, events), name: "a"}
				e.run()
			})
		})
	}
	t.Log(events.counts)
	for _, verb := range []string{"drop", "rename", "rebuild"} {
		for _, outcome := range []string{"answered", "finished by itself", "had no effect"} {
			require.NotZero(t, events.counts[verb+" "+outcome], "no %s %s", verb, outcome)
		}
	}
}

type endingSimulation struct {
	*simulation
	// name is the table's, also while it is dropped.
	name      string
	isDropped bool
	// uuid is empty until the table has been read, and again once it is dropped.
	uuid string
}

func (e *endingSimulation) run() {
	e.model.reusesNames = true
	e.lossRate = 0.02
	for i, name := range namesOfA {
		e.move(name, e.nodes[i%len(e.nodes)])
	}
	e.isCalm.Store(true)
	for _, n := range e.nodes {
		e.boot(n)
	}
	e.clock.advance(5 * time.Second)
	for step := 0; step < 8 && !e.t.Failed(); step++ {
		e.produce("a")
		e.check()
		e.commandWithFault()
	}
	e.check()
	for _, n := range e.nodes {
		n.process.group.Stop()
	}
	if e.t.Failed() {
		e.t.Log(strings.Join(e.trace, "\n"))
	}
}

func (e *endingSimulation) owner() *node { return e.placement.Load().owners[e.name] }

func (e *endingSimulation) commandWithFault() {
	n, name, newName := e.owner(), e.name, e.name
	verb, command := "drop", func(ctx context.Context, set *runner.Set) error {
		_, err := set.Drop(ctx, name, false)
		return err
	}
	switch {
	case e.isDropped:
		verb, command = "rebuild", func(ctx context.Context, set *runner.Set) error { return set.Rebuild(ctx, name, false) }
	case e.steps.IntN(3) > 0:
		newName = namesOfA[(slices.Index(namesOfA, name)+1+e.steps.IntN(2))%len(namesOfA)]
		verb, command = "rename", func(ctx context.Context, set *runner.Set) error {
			_, err := set.Rename(ctx, name, newName)
			return err
		}
	}

	fault := e.steps.IntN(4)
	e.isCalm.Store(fault != 0)
	if fault == 1 || fault == 2 {
		n.disk.Arm(faultfs.Fault{Skip: e.steps.IntN(30), Late: e.steps.IntN(2) == 0, Fatal: fault == 2})
	}
	answers := make(chan error, 1)
	e.request(n, verb+" "+name+" "+newName, func(ctx context.Context, p *process) error {
		err := command(ctx, p.set.Load())
		answers <- err
		return err
	})
	if fault == 3 {
		e.clock.advance(time.Duration(e.steps.IntN(60)) * time.Millisecond)
	} else {
		e.clock.advance(2 * time.Second)
	}
	if fault >= 2 {
		n.process.isDead.Store(true)
		if fault == 3 {
			n.disk.Arm(faultfs.Fault{Fatal: true})
		}
		ways := []string{"is killed", "loses power", "loses its disk"}
		if !e.hasLake {
			ways = ways[:2]
		}
		e.restartAfter(n, ways[e.steps.IntN(len(ways))])
	}
	n.disk.Disarm()
	e.isCalm.Store(true)
	e.clock.advance(time.Minute)

	known := n.process.set.Load().Known()
	hasEffect := slices.Contains(known, newName) == (verb != "drop")
	switch err := <-answers; {
	case err == nil && !hasEffect:
		e.failf("%s of %s has answered, and the tables are %v", verb, name, known)
	case err == nil:
		e.count(verb + " answered")
	case hasEffect:
		e.count(verb + " finished by itself")
	default:
		e.count(verb + " had no effect")
		return
	}
	e.name, e.isDropped = newName, verb == "drop"
	if e.isDropped {
		e.uuid = ""
	}
}

// check requires that every node knows the table by its one name, and that nothing is left under any other.
func (e *endingSimulation) check() {
	want := []string{"b"}
	if !e.isDropped {
		want = slices.Sorted(slices.Values(append(want, e.name)))
		e.checkRows()
	}
	formerNames := slices.DeleteFunc(slices.Clone(namesOfA), func(name string) bool { return slices.Contains(want, name) })
	for _, n := range e.nodes {
		if known := n.process.set.Load().Known(); !slices.Equal(known, want) {
			e.failf("%s knows %v, and should know %v", n.name, known, want)
		}
		for _, name := range formerNames {
			files, _ := n.disk.List("/data/tables/" + name)
			if len(files) > 0 && !slices.Equal(files, []string{"discarded"}) {
				e.failf("%s still has %v of %s", n.name, files, name)
			}
		}
	}
	e.objects.mu.Lock()
	defer e.objects.mu.Unlock()
	for key := range e.objects.byKey {
		if dirs := strings.Split(key, "/"); slices.Contains(formerNames, dirs[1]) {
			e.failf("the lake still has %s", key)
		}
	}
}

func (e *endingSimulation) checkRows() {
	outcome := errors.New("the read did not end")
	e.request(e.owner(), "read "+e.name, func(ctx context.Context, p *process) error {
		outcome = e.readAndRoll(ctx, p.set.Load())
		return outcome
	})
	e.clock.advance(2 * maxWait)
	if outcome != nil {
		e.failf("table %s: %v", e.name, outcome)
	}
}

func (e *endingSimulation) readAndRoll(ctx context.Context, set *runner.Set) error {
	loaded, err := set.Load(ctx, e.name)
	if err != nil {
		return err
	}
	defer loaded.Release()
	if e.uuid != "" && loaded.UUID() != e.uuid {
		return errors.New("it has another UUID")
	}
	e.uuid = loaded.UUID()
	rows, err := readRows(ctx, table.Loaded{Lease: loaded.Lease})
	state := e.sources["a"].state()
	want := e.sources["a"].valuesBetween(0, state.positionAt(state.end()))
	maps.DeleteFunc(want, func(_, value int) bool { return value == 0 })
	if err != nil || !maps.Equal(rows, want) {
		return fmt.Errorf("it has %v (%w), and should have %v", rows, err, want)
	}
	if !e.hasLake {
		return nil
	}
	return set.Roll(ctx, e.name)
}
