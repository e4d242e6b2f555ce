package valueindex

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
)

// runWriter writes entries, which must come in order, as the sections of a run.
type runWriter struct {
	to  io.Writer
	err error

	sections []section
	written  int64

	// These are of the section that is being filled.
	data, offsets    []byte
	blockStart       int
	entriesInBlock   int
	last, firstEntry Position
}

func (w *runWriter) add(value []byte, seq uint64) {
	shared := 0
	if w.entriesInBlock == 0 || w.entriesInBlock == blockEntries || len(w.data)-w.blockStart >= blockBytes {
		w.startBlock(value, seq)
		w.data = binary.AppendUvarint(append(w.data, startsBlock), uint64(len(value)))
		w.data = binary.AppendUvarint(append(w.data, value...), seq)
	} else {
		for shared < len(value) && shared < len(w.last.Value) && value[shared] == w.last.Value[shared] {
			shared++
		}
		if shared == len(value) && shared == len(w.last.Value) {
			w.data = binary.AppendUvarint(append(w.data, sameValue), seq-w.last.Seq)
		} else {
			w.data = binary.AppendUvarint(w.data, uint64(sharesBytes+shared))
			w.data = binary.AppendUvarint(w.data, uint64(len(value)-shared))
			w.data = binary.AppendVarint(append(w.data, value[shared:]...), int64(seq-w.last.Seq))
		}
	}
	w.last.Value = append(w.last.Value[:shared], value[shared:]...)
	w.last.Seq = seq
	w.entriesInBlock++
}

func (w *runWriter) startBlock(value []byte, seq uint64) {
	if len(w.offsets) == sectionBlocks*offsetBytes || len(w.data) >= sectionBytes {
		w.endSection()
	}
	if len(w.data) == 0 {
		w.firstEntry = Position{bytes.Clone(value), seq}
	}
	w.blockStart, w.entriesInBlock = len(w.data), 0
	w.offsets = binary.LittleEndian.AppendUint16(w.offsets, uint16(w.blockStart))
}

func (w *runWriter) endSection() {
	if len(w.data) == 0 {
		return
	}
	w.data = append(w.data, w.offsets...)
	w.sections = append(w.sections, section{
		first: w.firstEntry, offset: w.written, bytes: uint32(len(w.data)), blocks: uint32(len(w.offsets) / offsetBytes),
		checksum: crc32.Checksum(w.data, castagnoli),
	})
	w.write(w.data)
	w.data, w.offsets = w.data[:0], w.offsets[:0]
}

func (w *runWriter) write(data []byte) {
	if w.err == nil {
		_, w.err = w.to.Write(data)
	}
	w.written += int64(len(data))
}

// writeInMemory returns a run of the entries that fill adds. The caller must release it.
func (x *Index) writeInMemory(contents Contents, fill func(*runWriter) error) (*Run, error) {
	var data bytes.Buffer
	w := runWriter{to: &data}
	if err := fill(&w); err != nil {
		return nil, err
	}
	w.endSection()
	const overheadBytes = 256
	r := &Run{
		Contents: contents, Bytes: w.written + overheadBytes, index: x, sections: w.sections, data: bytes.Clone(data.Bytes()),
	}
	r.holders.Store(1)
	x.config.Limits.runBytes.Add(r.Bytes)
	return r, nil
}
