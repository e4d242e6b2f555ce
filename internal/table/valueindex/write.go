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

	sections          []section
	written, doubtful int64

	// These are of the section that is being filled.
	data           []byte
	blockStarts    []int
	entriesInBlock int
	last           Position
}

func (w *runWriter) add(value []byte, seq uint64) {
	shared := 0
	if w.entriesInBlock == 0 || w.entriesInBlock == blockEntries || len(w.data)-w.lastBlock() >= blockBytes {
		w.startBlock()
		w.data = binary.AppendUvarint(append(w.data, startsBlock), uint64(len(value)))
		w.data = binary.AppendUvarint(append(w.data, value...), seq)
	} else {
		shared = sharedLength(value, w.last.Value)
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
	if len(value) == 0 {
		w.doubtful++
	}
}

func (w *runWriter) lastBlock() int { return w.blockStarts[len(w.blockStarts)-1] }

func (w *runWriter) startBlock() {
	if len(w.blockStarts) == sectionBlocks || len(w.data) >= sectionBytes {
		w.endSection()
	}
	w.blockStarts, w.entriesInBlock = append(w.blockStarts, len(w.data)), 0
}

func (w *runWriter) endSection() {
	if len(w.data) == 0 {
		return
	}
	first := firstOfBlock(w.data)
	first.Value = bytes.Clone(first.Value)
	shared := sharedLength(first.Value, firstOfBlock(w.data[w.lastBlock():]).Value)
	for _, start := range w.blockStarts {
		head := headOf(firstOfBlock(w.data[start:]).Value[shared:])
		w.data = binary.LittleEndian.AppendUint16(w.data, uint16(start))
		w.data = binary.LittleEndian.AppendUint32(w.data, uint32(head>>32))
	}
	w.sections = append(w.sections, section{
		first: first, offset: w.written, bytes: uint32(len(w.data)), checksum: crc32.Checksum(w.data, castagnoli),
		blocks: uint16(len(w.blockStarts)), sharedBytes: uint16(shared),
	})
	w.write(w.data)
	w.data, w.blockStarts = w.data[:0], w.blockStarts[:0]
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
	contents.Doubtful = w.doubtful
	const overheadBytes = 256
	r := &Run{Contents: contents, Bytes: w.written + overheadBytes, index: x, data: bytes.Clone(data.Bytes())}
	r.setSections(w.sections)
	r.holders.Store(1)
	x.config.Limits.runBytes.Add(r.Bytes)
	return r, nil
}
