package query

import (
	"encoding/binary"
	"os"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/system/disk"
)

// spool is a queue on disk of the batches of rows that a client has not asked for
// yet. Its file has no name, so a crash leaves nothing.
type spool struct {
	dir string
	// room is the bytes that all spools together may still take.
	room *atomic.Int64

	file          *os.File // nil while it is empty
	written, read int64
}

const lengthBytes = 4

// push adds a batch, and reports whether there was room for it.
func (s *spool) push(rows cell.Cell) bool {
	bytes := int64(lengthBytes + len(rows))
	if s.room.Add(-bytes) < 0 || !disk.HasSpare(s.dir, bytes) || s.write(rows) != nil {
		s.room.Add(bytes)
		if s.isEmpty() {
			s.clear() // the file may hold part of the batch
		}
		return false
	}
	s.written += bytes
	return true
}

func (s *spool) write(rows cell.Cell) error {
	if s.file == nil {
		file, err := os.CreateTemp(s.dir, "result-")
		if err != nil {
			return err
		}
		s.file = file
		_ = os.Remove(file.Name()) // or else the next start does
	}
	if _, err := s.file.WriteAt(binary.BigEndian.AppendUint32(nil, uint32(len(rows))), s.written); err != nil {
		return err
	}
	_, err := s.file.WriteAt(rows, s.written+lengthBytes)
	return err
}

func (s *spool) isEmpty() bool { return s.read == s.written }

// pop takes the oldest batch. The spool must not be empty.
func (s *spool) pop() (cell.Cell, error) {
	length := make([]byte, lengthBytes)
	if _, err := s.file.ReadAt(length, s.read); err != nil {
		return nil, err
	}
	rows := make(cell.Cell, binary.BigEndian.Uint32(length))
	if _, err := s.file.ReadAt(rows, s.read+lengthBytes); err != nil {
		return nil, err
	}
	s.read += int64(lengthBytes + len(rows))
	if s.isEmpty() {
		s.clear()
	}
	return rows, nil
}

// clear drops all batches, and gives their room back.
func (s *spool) clear() {
	if s.file != nil {
		_ = s.file.Close()
	}
	s.room.Add(s.written)
	s.file = nil
	s.written = 0
	s.read = 0
}
