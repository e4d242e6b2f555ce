package api

import (
	"io"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/read/lookup"
)

// pieceBytes is about how much of a lookup's answer is copied at a time.
const pieceBytes = 32 << 10

// answerWriter encodes a Found in pieces, so that its rows are in memory only once.
type answerWriter struct {
	to    io.Writer
	piece []byte
	err   error
}

// writeAnswer sends the columns whose indexes are in places, or the table's own if places is nil.
func writeAnswer(to io.Writer, answer lookup.Answer, places []int) {
	const frameBytes = 128
	w := answerWriter{to: to, piece: make([]byte, 0, min(answer.TextBytes(), pieceBytes)+frameBytes)}
	w.text(`{"rows":[`)
	for i, m := range answer.Matches {
		if w.err != nil {
			return
		}
		if i > 0 {
			w.text(",")
		}
		isArray := m.Prefix && !answer.IsPage
		if isArray {
			w.text("[")
		} else if len(m.Rows) == 0 && !answer.IsPage {
			w.text("null")
		}
		for r, row := range m.Rows {
			if r > 0 {
				w.text(",")
			}
			w.row(row, len(answer.Schema.Fields), places)
		}
		if isArray {
			w.text("]")
		}
	}
	w.text("]")
	if answer.Next != "" {
		w.piece = column.AppendQuoted(append(w.piece, `,"next":`...), []byte(answer.Next))
	}
	w.piece = strconv.AppendUint(append(w.piece, `,"snapshot":`...), answer.Snapshot, 10)
	w.piece = strconv.AppendInt(append(w.piece, `,"age_ms":`...), answer.Age.Milliseconds(), 10)
	if answer.Stale != "" {
		w.piece = column.AppendQuoted(append(w.piece, `,"stale":`...), []byte(answer.Stale))
	}
	if answer.Incomplete {
		w.text(`,"incomplete":true`)
	}
	w.text("}\n")
	w.send(w.piece)
}

func (w *answerWriter) row(row *lookup.Row, ownColumns int, places []int) {
	w.text("{")
	if places == nil {
		w.members(row.Leading(ownColumns))
	}
	for i, place := range places {
		if i > 0 {
			w.text(",")
		}
		w.members(row.Member(place))
	}
	w.text("}")
}

func (w *answerWriter) text(text string) { w.piece = append(w.piece, text...) }

func (w *answerWriter) members(text []byte) {
	if len(w.piece)+len(text) > pieceBytes {
		w.send(w.piece)
		w.piece = w.piece[:0]
	}
	if len(text) > pieceBytes {
		w.send(text)
	} else {
		w.piece = append(w.piece, text...)
	}
}

func (w *answerWriter) send(text []byte) {
	if w.err == nil {
		_, w.err = w.to.Write(text)
	}
}
