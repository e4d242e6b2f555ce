package redis

import (
	"bytes"
	"strings"

	"github.com/tidwall/redcon"
)

const maxTransactionBytes = 16 << 20

// transaction is the commands since MULTI.
type transaction struct {
	commands [][][]byte
	// bytes is their size, which the session's loan for commands counts.
	bytes int64
	// refused is why the commands were dropped, if there was no memory for them.
	refused error
}

func (s *session) queue(args [][]byte) {
	var size int64
	for _, arg := range args {
		size += int64(len(arg)) + argBytes
	}
	t := s.multi
	if t.bytes+size > maxTransactionBytes {
		s.end("ERR a transaction has at most 16 MiB")
		return
	}
	if t.refused == nil {
		t.refused = s.commandsLoan.Wait(s.ctx, size)
	}
	if t.refused != nil {
		s.dropQueued()
		s.fail(errorCode(t.refused) + " " + t.refused.Error())
		return
	}
	kept := make([][]byte, len(args))
	for i, arg := range args {
		kept[i] = bytes.Clone(arg)
	}
	t.commands = append(t.commands, kept)
	t.bytes += size
	s.out = redcon.AppendString(s.out, "QUEUED")
}

func (s *session) exec() {
	defer s.endTransaction()
	if s.multi.refused != nil {
		s.fail("EXECABORT " + s.multi.refused.Error())
		return
	}
	s.array(len(s.multi.commands))
	for _, args := range s.multi.commands {
		if !s.ended {
			s.execute(strings.ToUpper(string(args[0])), args[1:])
		}
	}
}

func (s *session) dropQueued() {
	s.commandsLoan.Shrink(s.commandsLoan.Used() - s.multi.bytes)
	s.multi.commands, s.multi.bytes = nil, 0
}

func (s *session) endTransaction() {
	s.dropQueued()
	s.multi = nil
}
