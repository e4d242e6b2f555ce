package table

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// CorrectionRequest is a user's request for a correction. It is stored, so that a restart takes it up again.
type CorrectionRequest struct {
	// ID is as in Correction.
	ID string `json:"id"`
	// Force allows rows to be merged away, or to lose their values.
	Force bool `json:"force,omitzero"`
}

const requestName = "rebuild.json"

func (t *Table) requestPath() string { return filepath.Join(t.log.dir.path, requestName) }

// RequestCorrection stores a request, in place of any other.
func (t *Table) RequestCorrection(r CorrectionRequest) error {
	text, _ := json.Marshal(r)
	if err := disk.Replace(t.log.dir.fs, t.requestPath(), text); err != nil {
		return err
	}
	t.request.Store(&r)
	return nil
}

// CorrectionRequest returns the stored request, or nil.
func (t *Table) CorrectionRequest() *CorrectionRequest { return t.request.Load() }

// EndCorrection removes the request, if there is one, and any copies that no commit has taken.
func (t *Table) EndCorrection() error {
	t.replacing.Lock()
	defer t.replacing.Unlock()
	t.Draft().discardAll()
	if t.request.Load() == nil {
		return nil
	}
	dir := t.log.dir
	if err := dir.fs.Remove(t.requestPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := dir.fs.SyncDir(dir.path); err != nil {
		return err
	}
	t.request.Store(nil)
	return nil
}

// loadCorrectionRequest is given the names in the table's directory.
func (t *Table) loadCorrectionRequest(names []string) error {
	if !slices.Contains(names, requestName) {
		return nil
	}
	text, err := disk.Read(t.log.dir.fs, t.requestPath())
	if err != nil {
		return err
	}
	var r CorrectionRequest
	_ = json.Unmarshal(text, &r) // a damaged one matches no settings, and so is given up
	t.request.Store(&r)
	return nil
}
