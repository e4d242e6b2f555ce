package runner

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table"
)

// sourceWithSettings is a feed whose settings have the id.
type sourceWithSettings struct {
	longSource
	id string
}

func (s sourceWithSettings) CheckCorrection(*table.Snapshot) (string, error) { return s.id, nil }

func TestForceDoesNotCarryOverToTheSettingsOfAReload(t *testing.T) {
	stored, request := filledTable(t, "", 1), &table.CorrectionRequest{Force: true}
	askUnder := func(settings string) error {
		h := newUnfilled(t, longSource{}, false).handle
		h.feed = sourceWithSettings{id: settings}
		h.opened.Store(stored)
		_, err := (&corrector{handle: h}).request(request)
		return err
	}
	require.NoError(t, askUnder("key: [id]"))
	require.NoError(t, askUnder("key: [id]"), "a reload of other settings only delays it")
	require.ErrorContains(t, askUnder("key: [city]"), "have changed since its rebuild was asked for")
	require.Equal(t, "key: [id]", stored.CorrectionRequest().ID)
}
