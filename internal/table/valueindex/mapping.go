package valueindex

import (
	"io"
	"os"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"
)

// mappedFile is a run's file in the memory of the process. A file is mapped only once it is searched, because
// there may be at most maxMappings, and a file that is removed keeps its disk space while it is mapped.
type mappedFile struct {
	data mmap.MMap
	// isChecked says which sections have matched their checksums.
	isChecked []atomic.Bool
}

// tryMap maps the run's file, if the limits and the system allow it. Until then, each search reads the file.
func (r *Run) tryMap(file io.ReaderAt) {
	limits := r.index.config.Limits
	real, ok := file.(*os.File)
	if !ok || !limits.takeMapping() {
		return
	}
	data, err := mmap.MapRegion(real, int(r.Bytes), mmap.RDONLY, 0, 0)
	if err != nil {
		limits.giveMapping()
		return
	}
	if m := (&mappedFile{data, make([]atomic.Bool, len(r.sections))}); !r.mapped.CompareAndSwap(nil, m) {
		r.unmap(m) // another search came first
	}
}

func (r *Run) unmap(m *mappedFile) {
	_ = m.data.Unmap() // fails only for an address that is not mapped
	r.index.config.Limits.giveMapping()
}

// explainFault returns the error for a panic that a read of the cursors' mapped files has raised, as it does when the
// disk fails. It marks each of those files as damaged. Any other panic goes on.
func explainFault(recovered any, cursors []cursor) (err error) {
	fault, isFault := recovered.(interface {
		error
		Addr() uintptr
	})
	for i := range cursors {
		if r := cursors[i].run; isFault && r.mapped.Load() != nil {
			err = r.noteDamage(fault)
		}
	}
	if err == nil {
		panic(recovered)
	}
	return err
}
