package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/gateway/viewset"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/view"
)

// reconfigureTime is how long a reload waits for the changed tables to restart.
const reconfigureTime = time.Minute

// Origin is where a gateway's settings came from, so that a reload can get them again.
type Origin struct {
	// File is the config file, or "" if there is none.
	File string
	// Read returns the settings as they would be at a start now. They have passed Check.
	Read func() (*config.Config, error)
	// LogLevel is the level of the gateway's log.
	LogLevel *slog.LevelVar
}

// ReloadOnSignal is a reload that has no caller but the log.
func (g *Gateway) ReloadOnSignal(ctx context.Context) {
	g.log.Info("audit", "event", "reload", "caller", "", "from", "SIGHUP")
	_, _ = g.reload(ctx) // it logs its outcome
}

// reload is an api.Reload.
func (g *Gateway) reload(ctx context.Context) (outcome status.Reload, err error) {
	var hasBadFile bool
	if g.node != nil {
		outcome.Nodes, hasBadFile = g.node.Reload(ctx)
	} else {
		own := g.reloadHere(false)
		outcome.Nodes, hasBadFile = []status.NodeReload{own}, !own.Reloaded
	}

	var reloaded, problems []string
	for _, node := range outcome.Nodes {
		outcome.Added = union(outcome.Added, node.Added)
		outcome.Removed = union(outcome.Removed, node.Removed)
		outcome.Changed = union(outcome.Changed, node.Changed)
		outcome.Views = union(outcome.Views, node.Views)
		outcome.NeedsRestart = union(outcome.NeedsRestart, node.NeedsRestart)
		switch {
		case node.Reloaded:
			reloaded = append(reloaded, node.Address)
		case node.Error != "" && g.node != nil:
			problems = append(problems, fmt.Sprintf("node %s: %s", node.Address, node.Error))
		case node.Error != "":
			problems = append(problems, node.Error)
		}
	}
	switch why := strings.Join(problems, "; "); {
	case hasBadFile:
		err = failure.Errorf(failure.Refused, "cannot reload, so nothing has changed: %s", why)
	case why != "":
		err = failure.Errorf(failure.Unavailable, "reloaded only on [%s]: %s", strings.Join(reloaded, ", "), why)
	}
	if err != nil && g.node != nil { // each node has logged only its own part
		g.log.Error("the cluster was not wholly reloaded", "error", err)
	}
	return outcome, err
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// reloadHere applies this gateway's own file, or only checks it. Calls of it take turns,
// and each reads the file in its turn, so the last one applies the latest.
func (g *Gateway) reloadHere(onlyCheck bool) status.NodeReload {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	outcome := status.NodeReload{File: g.origin.File}
	next, err := g.prepareReload()
	g.metrics.SetReloadFailed(err != nil)
	if err != nil {
		g.log.Error("cannot reload, so the settings stay as they were", "error", err)
		outcome.Error = err.Error()
		return outcome
	}
	if onlyCheck {
		return outcome
	}

	g.current.Store(next.config)
	g.tables.ApplyMasks()
	for _, apply := range next.steps {
		apply()
	}
	ctx, cancel := context.WithTimeout(g.serving, reconfigureTime)
	defer cancel()
	tables := g.views.Reload(ctx, next.views)
	outcome.Reloaded = true
	outcome.ReloadChanges = tables
	outcome.NeedsRestart = next.needsRestart

	g.metrics.SetNeedingRestart(len(next.needsRestart))
	g.log.Info("reloaded", "file", g.origin.File, "added", tables.Added, "removed", tables.Removed,
		"changed", tables.Changed)
	if len(next.needsRestart) > 0 {
		g.log.Warn("some changed settings need a restart, and keep their values until then",
			"settings", strings.Join(next.needsRestart, ", "))
	}
	g.warnOfUnusedPatterns()
	return outcome
}

// preparedReload is settings that have been read and checked. Nothing that is left to do can fail.
type preparedReload struct {
	config       *config.Config
	needsRestart []string
	views        viewset.File
	// steps give the settings to each part but the tables.
	steps []func()
}

// prepareReload does all of a reload that can fail, and changes nothing.
func (g *Gateway) prepareReload() (next preparedReload, err error) {
	if g.serving.Err() != nil {
		return next, failure.New(failure.Unavailable, "the gateway is stopping")
	}
	if next.config, err = g.origin.Read(); err != nil {
		return next, err
	}
	next.needsRestart = next.config.DeferRestartOnly(g.current.Load())
	if err := g.checkChangedTables(next.config); err != nil {
		return next, err
	}
	if next.views, err = g.views.PrepareReload(g.serving, next.config); err != nil {
		return next, err
	}
	for _, prepare := range []func(*config.Config) (apply func(), err error){
		g.prepareLogLevel, g.prepareGrants, g.prepareKafka, g.prepareRegistries, g.prepareCatalog,
	} {
		apply, err := prepare(next.config)
		if err != nil {
			return next, err
		}
		next.steps = append(next.steps, apply)
	}
	return next, nil
}

// checkChangedTables refuses settings that no table could have, whatever its rows.
func (g *Gateway) checkChangedTables(next *config.Config) error {
	for _, name := range g.tables.Known() {
		topic, before, after := g.tables.SourceOf(name), g.current.Load().ForTable(name), next.ForTable(name)
		_, isView := view.NameOf(topic)
		if !isView && after.Serves(topic) && after.Revision(topic) != before.Revision(topic) {
			if err := after.CheckTable(topic); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *Gateway) prepareLogLevel(next *config.Config) (apply func(), err error) {
	return func() { g.origin.LogLevel.Set(next.Level()) }, nil
}

func (g *Gateway) prepareGrants(next *config.Config) (apply func(), err error) {
	if g.authority == nil {
		return func() {}, nil
	}
	options, err := g.authOptions(next.Auth)
	return func() { g.authority.Reconfigure(options) }, err
}

func (g *Gateway) prepareKafka(next *config.Config) (apply func(), err error) {
	credentials, err := next.KafkaSettings().ReadCredentials(g.serving)
	return func() { g.kafka.UseCredentials(credentials) }, err
}

func (g *Gateway) prepareRegistries(next *config.Config) (apply func(), err error) {
	return g.registries.PrepareCredentials(next.RegistryOptions())
}

func (g *Gateway) prepareCatalog(next *config.Config) (apply func(), err error) {
	// New credentials make the client connect and sign in again. A file of certificates may always have changed.
	isSame := next.LakeCatalogCA == "" && next.Lake == g.current.Load().Lake
	if g.catalog == nil || isSame {
		return func() {}, nil
	}
	options, err := catalogOptions(next)
	return func() { g.catalog.UseCredentials(options) }, err
}

// awaitReload returns once no reload is under way. None starts after the gateway has stopped serving.
func (g *Gateway) awaitReload() {
	g.reloading.Lock()
	defer g.reloading.Unlock()
}
