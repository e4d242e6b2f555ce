package viewset

import (
	"maps"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/view"
	"github.com/frazil-io/frazil/internal/view/registry"
)

// state is all that follows from the definitions and the settings. It is never changed once it has been derived,
// so that the runners can ask for it while they hold their locks.
type state struct {
	basis
	views map[string]*definedView
}

// basis is what a state is derived from.
type basis struct {
	config      *config.Config
	definitions registry.Views
	// topics has the topic of each table that has the name of a view or of a view's input.
	topics map[string]string
}

type definedView struct {
	registry.View
	settings config.View
	// settingsErr is set if an entry under tables gives the view what it cannot have. Its rows are then hidden.
	settingsErr error
	revision    string
}

// derive makes current follow the definitions, the settings and the tables, and returns it.
func (s *Set) derive() *state {
	s.deriving.Lock()
	defer s.deriving.Unlock()
	b := basis{config: s.file.config, topics: map[string]string{}}
	if s.options.SQL != nil {
		b.definitions = s.file.over(s.options.Registry.Views())
	}
	for _, v := range b.definitions {
		for _, name := range append([]string{v.Name}, v.Inputs...) {
			if topic := s.topicOf(name); topic != "" {
				b.topics[name] = topic
			}
		}
	}
	last := s.current.Load()
	if last.config == b.config && maps.Equal(last.topics, b.topics) && last.definitions.Equal(b.definitions) {
		return last
	}
	next := &state{basis: b, views: map[string]*definedView{}}
	for name := range b.definitions {
		next.add(name)
	}
	s.current.Store(next)
	return next
}

// topicOf returns the topic whose table has the name, or "" if there is none, or if the tables have yet to start.
func (s *Set) topicOf(name string) string {
	if s.tables == nil {
		return ""
	}
	source := s.tables.HolderOf(name)
	if _, isView := view.NameOf(source); isView {
		return ""
	}
	return source
}

// add derives a view, after the views that it reads. It also ends if they read each other,
// which a statement on one node and the config file of another can bring about.
func (st *state) add(name string) *definedView {
	if v := st.views[name]; v != nil {
		return v
	}
	v := &definedView{View: st.definitions[name], settings: st.config.View(name), settingsErr: st.config.CheckView(name)}
	st.views[name] = v
	var ofInputs []string
	for _, input := range v.Inputs {
		if _, isDefined := st.definitions[input]; isDefined && st.topics[input] == "" {
			read := st.add(input)
			v.inheritErasure(read.settings.EraseWithin)
			ofInputs = append(ofInputs, read.revision)
			continue
		}
		topic := st.topics[input]
		if topic == "" { // the table does not exist yet, and its topic most likely has the same name
			topic = input
		}
		read := st.config.ForTable(input).Table(topic)
		v.inheritErasure(read.EraseWithin)
		ofInputs = append(ofInputs, read.MaskID())
	}
	v.revision = v.settings.Revision(v.Definition, ofInputs, v.settingsErr != nil)
	return v
}

// inheritErasure gives the view three quarters of an input's deadline. The rest is for the delete to reach the view.
func (v *definedView) inheritErasure(ofInput config.Duration) {
	if own, share := v.settings.EraseWithin, ofInput/4*3; share > 0 && (own == 0 || share < own) {
		v.settings.EraseWithin = share
	}
}

// served returns nil if there is no such view, or if a topic's table has its name.
func (st *state) served(name string) *definedView {
	if st.topics[name] != "" {
		return nil
	}
	return st.views[name]
}
