package redis

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/schema"
)

// found is what a table has for one key.
type found struct {
	lookup.Match
	schema *schema.Schema
}

// lookUp is gather, but waits for memory. If it fails, it has sent the error.
func (s *session) lookUp(keys [][]byte, fields ...[]byte) (all []found, ok bool) {
	err := s.answerLoan.Run(s.ctx, func() (err error) {
		all, err = s.gather(keys, !slices.ContainsFunc(fields, mayBeSystemColumn))
		return err
	})
	if err != nil {
		s.fail(errorCode(err) + " " + err.Error())
	}
	return all, err == nil
}

var (
	errTooManyKeys = fmt.Errorf("a command takes at most %d keys", lookup.MaxRows)
	errNoTable     = errors.New("a key is a table's name, a colon and the row's key, as in orders:7")
)

// gather takes keys such as orders:7. It asks once for each table, so that a table's rows are of one commit.
func (s *session) gather(keys [][]byte, onlyOwnColumns bool) ([]found, error) {
	if len(keys) > lookup.MaxRows {
		return nil, errTooManyKeys
	}
	spent := 0
	s.found = append(s.found[:0], make([]found, len(keys))...)
	all := s.found
	for first, key := range keys {
		if all[first].schema != nil {
			continue
		}
		name := key[:bytes.IndexByte(key, ':')+1]
		if len(name) == 0 {
			return nil, errNoTable
		}
		s.asked = s.asked[:0]
		for _, other := range keys[first:] {
			if rest, same := bytes.CutPrefix(other, name); same {
				s.asked = append(s.asked, rest)
			}
		}
		answer, err := s.ask(name[:len(name)-1], lookup.Request{
			Keys: s.asked, OnlyOwnColumns: onlyOwnColumns, SpentBytes: spent, Loan: s.answerLoan,
		})
		clear(s.asked)
		if err != nil {
			clear(all) // they must not be held while the command waits for memory
			return nil, err
		}
		spent += answer.TextBytes()
		for i := first; len(answer.Matches) > 0; i++ {
			if bytes.HasPrefix(keys[i], name) {
				all[i] = found{answer.Matches[0], answer.Schema}
				answer.Matches = answer.Matches[1:]
			}
		}
	}
	s.answerLoan.Trim()
	return all, nil
}

// releaseAnswer lets go of the rows that have been sent.
func (s *session) releaseAnswer() {
	const maxKeptKeys = 64
	clear(s.found)
	s.found = s.found[:0]
	if cap(s.found) > maxKeptKeys {
		s.found, s.asked = nil, nil
	}
	s.answerLoan.Release()
}

// ask makes the request of the table with the name.
func (s *session) ask(name []byte, r lookup.Request) (lookup.Answer, error) {
	if string(name) != s.admitted || len(name) == 0 || time.Since(s.admittedAt) > time.Second {
		if err := s.gate.Admit(s.conn.RemoteAddr(), s.caller, "lookup", string(name)); err != nil {
			return lookup.Answer{}, err
		}
		s.admitted, s.admittedAt = string(name), time.Now()
	}
	r.Table = s.admitted
	answer, err := s.find(s.ctx, r)
	// A reload may have taken the right away since, above all while the lookup waited for its table to be filled.
	if denied := s.caller.Check(auth.Read, r.Table); denied != nil {
		s.admitted = ""
		s.gate.Refused(s.conn.RemoteAddr(), s.caller, "lookup", denied)
		return lookup.Answer{}, denied
	}
	return answer, err
}

// errorCode returns the word by which clients know an error.
func errorCode(err error) string {
	switch {
	case errors.Is(err, failure.Forbidden):
		return "NOPERM"
	case errors.Is(err, failure.Unavailable):
		return "LOADING" // clients retry after this one
	default:
		return "ERR"
	}
}

// sendJSON sends a row's own columns, or an array of a prefix's rows.
func (s *session) sendJSON(f found) {
	if len(f.Rows) == 0 {
		s.value(nil)
		return
	}
	columns := len(f.schema.Fields)
	size := len(f.Rows) - 1 // the commas
	for _, row := range f.Rows {
		size += len(row.Leading(columns)) + len("{}")
	}
	var opening, closing string
	if f.Prefix {
		opening, closing = "[", "]"
	}
	s.startBulk(len(opening) + size + len(closing))
	for _, row := range f.Rows {
		s.out = append(append(s.out, opening...), '{')
		s.write(row.Leading(columns))
		s.out = append(s.out, '}')
		opening = ","
	}
	s.out = append(s.out, closing...)
	s.endBulk()
}

func (s *session) get(args [][]byte) {
	if all, ok := s.lookUp(args); ok {
		s.sendJSON(all[0])
	}
}

// getAll sends nothing if any of the keys fails, or memory is short, so that each can get its own answer.
func (s *session) getAll(keys [][]byte) bool {
	defer s.releaseAnswer()
	all, err := s.gather(keys, true)
	for _, f := range all {
		s.sendJSON(f)
	}
	return err == nil
}

func (s *session) mget(args [][]byte) {
	all, ok := s.lookUp(args)
	if ok {
		s.array(len(all))
	}
	for _, f := range all {
		s.sendJSON(f)
	}
}

func (s *session) exists(args [][]byte) {
	all, ok := s.lookUp(args)
	n := 0
	for _, f := range all {
		n += min(len(f.Rows), 1)
	}
	if ok {
		s.number(n)
	}
}

// hash looks up a key that must name at most one row.
func (s *session) hash(args [][]byte) (found, bool) {
	all, ok := s.lookUp(args[:1], args[1:]...)
	if !ok {
		return found{}, false
	}
	if all[0].Prefix {
		s.fail("WRONGTYPE a part of a key has many rows: use GET")
	}
	return all[0], !all[0].Prefix
}

func mayBeSystemColumn(name []byte) bool { return bytes.HasPrefix(name, []byte("_")) }

// field returns a column's text, or nil. As in Redis, a field that is not there is no error.
func (f found) field(name []byte) []byte {
	fields := f.schema.Fields
	if mayBeSystemColumn(name) {
		fields = f.schema.Layout()
	}
	if place := f.schema.Named(fields, string(name)); place >= 0 && len(f.Rows) > 0 {
		return f.Rows[0].Text(place)
	}
	return nil
}

func (s *session) hget(args [][]byte) {
	if f, ok := s.hash(args); ok {
		s.value(f.field(args[1]))
	}
}

func (s *session) hmget(args [][]byte) {
	if f, ok := s.hash(args); ok {
		s.array(len(args) - 1)
		for _, name := range args[1:] {
			s.value(f.field(name))
		}
	}
}

func (s *session) hgetall(args [][]byte) {
	f, ok := s.hash(args)
	if !ok {
		return
	}
	var places []int
	for place := range f.schema.Fields {
		if len(f.Rows) > 0 && f.Rows[0].Text(place) != nil {
			places = append(places, place)
		}
	}
	s.pairs(len(places))
	for _, place := range places {
		s.text(f.schema.Fields[place].Name)
		s.value(f.Rows[0].Text(place))
	}
}
