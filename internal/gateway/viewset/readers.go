package viewset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/view/registry"
)

// This file has the checks of which view reads which. Their messages name only the views that the caller may see.

// listReaders lists the other views whose queries name the table. It returns "" if there are none.
func listReaders(all registry.Views, caller auth.Caller, name string) string {
	var readers []string
	hidden := 0
	for _, v := range all {
		switch {
		case v.Name == name || !slices.Contains(v.Inputs, name):
		case caller.May(auth.Watch, v.Name):
			readers = append(readers, v.Name)
		default:
			hidden++
		}
	}
	slices.Sort(readers)
	if hidden > 0 {
		readers = append(readers, fmt.Sprintf("%d that you have no grant for", hidden))
	}
	return strings.Join(readers, ", ")
}

// checkUnread refuses to do something to a table that a view reads. done is as in "dropped".
func checkUnread(all registry.Views, caller auth.Caller, name, done string) error {
	readers := listReaders(all, caller, name)
	if readers == "" {
		return nil
	}
	return query.WithCode(query.HasDependents, failure.Errorf(failure.Refused,
		"%s cannot be %s while these views read it: %s. Drop or change them first", name, done, readers))
}

// checkNoCycle refuses a view that reads itself, directly or through other views.
func checkNoCycle(all registry.Views, caller auth.Caller, name string) error {
	isVisited := map[string]bool{}
	var pathBack func(from string) []string
	pathBack = func(from string) []string {
		isVisited[from] = true
		for _, input := range all[from].Inputs {
			if input == name {
				return []string{input}
			}
			if isVisited[input] {
				continue
			}
			if path := pathBack(input); path != nil {
				return append([]string{input}, path...)
			}
		}
		return nil
	}
	if path := pathBack(name); path != nil {
		for i, step := range path {
			if !caller.May(auth.Watch, step) {
				path[i] = "a view that you have no grant for"
			}
		}
		return failure.Errorf(failure.Invalid, "a view cannot read itself, and %s reads %s",
			name, strings.Join(path, ", which reads "))
	}
	return nil
}
