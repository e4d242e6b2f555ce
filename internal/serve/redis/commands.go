package redis

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/frazil-io/frazil/internal/failure"
)

// command takes from minArgs to maxArgs arguments after its name.
type command struct {
	minArgs, maxArgs int
	run              func(s *session, args [][]byte)
}

const many = maxCommandBytes

var commands = map[string]command{
	"GET":     {1, 1, (*session).get},
	"MGET":    {1, many, (*session).mget},
	"EXISTS":  {1, many, (*session).exists},
	"HGET":    {2, 2, (*session).hget},
	"HMGET":   {2, many, (*session).hmget},
	"HGETALL": {1, 1, (*session).hgetall},

	"AUTH":     {1, 2, (*session).auth},
	"HELLO":    {0, 6, (*session).hello},
	"CLIENT":   {1, many, (*session).client},
	"SELECT":   {1, 1, (*session).selectDatabase},
	"PING":     {0, 1, (*session).ping},
	"ECHO":     {1, 1, func(s *session, args [][]byte) { s.value(args[0]) }},
	"INFO":     {0, many, func(s *session, _ [][]byte) { s.text(info) }},
	"COMMAND":  {0, many, func(s *session, _ [][]byte) { s.array(0) }},
	"CONFIG":   {1, many, (*session).config},
	"READONLY": {0, 0, func(s *session, _ [][]byte) { s.ok() }},
	"QUIT":     {0, 0, func(s *session, _ [][]byte) { s.ok(); s.ended = true }},
}

// Clients choose what to send by the version. This is the first with RESP3.
const (
	version = "6.0.0"
	info    = "# Server\r\nredis_version:" + version + "\r\nredis_mode:standalone\r\nserver_name:frazil\r\n" +
		"# Persistence\r\nloading:0\r\n# Replication\r\nrole:master\r\n"
)

// takeAll answers the commands that came together. Consecutive GETs are one lookup,
// so it reads each chunk, or calls another node, only once.
func (s *session) takeAll(commands [][][]byte) {
	for len(commands) > 0 && !s.ended {
		keys := s.keys[:0]
		for _, args := range commands[:min(len(commands), maxGroupedGets)] {
			if len(args) != 2 || !is(args[0], "GET") {
				break
			}
			keys = append(keys, args[1])
		}
		group := commands[:max(len(keys), 1)]
		s.keys = keys
		commands = commands[len(group):]
		answered := len(keys) > 1 && s.signedIn && s.multi == nil && s.getAll(keys)
		clear(keys) // they must not keep a large command's buffer
		for _, args := range group {
			if !answered && !s.ended {
				s.take(args)
			}
		}
	}
}

const maxGroupedGets = 256

// take runs a command, or keeps it for EXEC. Clients wrap a pipeline in MULTI by default.
func (s *session) take(args [][]byte) {
	name := "GET"
	if !is(args[0], name) { // which spares the commonest command an allocation
		name = strings.ToUpper(string(args[0]))
	}
	switch inMulti := s.multi != nil; {
	case !s.signedIn && name != "AUTH" && name != "HELLO" && name != "QUIT":
		s.fail("NOAUTH Authentication required: give a client's id and secret, or a token")
	case name == "MULTI" && !inMulti:
		s.multi = &transaction{}
		s.ok()
	case name == "DISCARD" && inMulti:
		s.endTransaction()
		s.ok()
	case name == "EXEC" && inMulti:
		s.exec()
	case inMulti:
		s.queue(args)
	default:
		s.execute(name, args[1:])
	}
}

func (s *session) execute(name string, args [][]byte) {
	switch c, known := commands[name]; {
	case !known:
		s.fail(fmt.Sprintf("ERR unknown command %.40q: Frazil is read-only, "+
			"and has GET, MGET, HGET, HMGET, HGETALL and EXISTS", name))
	case len(args) < c.minArgs || len(args) > c.maxArgs:
		s.fail(fmt.Sprintf("ERR wrong number of arguments for '%s' command", strings.ToLower(name)))
	default:
		c.run(s, args)
		s.releaseAnswer()
	}
	if len(s.out) >= flushBytes {
		s.flush()
	}
}

func (s *session) signIn(user, password []byte) bool {
	caller, err := s.gate.SignIn(s.ctx, s.conn.RemoteAddr(), string(user), string(password))
	switch {
	case err == nil:
		s.admit(caller)
	case errors.Is(err, failure.Unavailable):
		s.fail(errorCode(err) + " " + err.Error())
	default:
		s.fail("WRONGPASS " + err.Error())
	}
	return err == nil
}

func (s *session) auth(args [][]byte) {
	args = slices.Insert(args, 0, nil) // the user is optional
	if s.signIn(args[len(args)-2], args[len(args)-1]) {
		s.ok()
	}
}

func is(arg []byte, word string) bool { return bytes.EqualFold(arg, []byte(word)) }

func (s *session) hello(args [][]byte) {
	if len(args) > 0 && !is(args[0], "2") && !is(args[0], "3") {
		s.fail("NOPROTO unsupported protocol version")
		return
	}
	for rest := args[min(1, len(args)):]; len(rest) > 0; {
		switch {
		case is(rest[0], "AUTH") && len(rest) >= 3:
			if !s.signIn(rest[1], rest[2]) {
				return
			}
			rest = rest[3:]
		case is(rest[0], "SETNAME") && len(rest) >= 2:
			s.setName(rest[1])
			rest = rest[2:]
		default:
			s.fail("ERR syntax error in HELLO")
			return
		}
	}
	if !s.signedIn {
		s.fail("NOAUTH HELLO must be called with the client already authenticated, or with AUTH")
		return
	}
	if len(args) > 0 {
		s.resp3 = is(args[0], "3")
	}
	s.pairs(7)
	texts := []string{"server", "frazil", "version", version, "mode", "standalone", "role", "master", "proto"}
	for _, text := range texts {
		s.text(text)
	}
	if s.resp3 {
		s.number(3)
	} else {
		s.number(2)
	}
	s.text("id")
	s.number(1)
	s.text("modules")
	s.array(0)
}

func (s *session) setName(name []byte) {
	const maxNameBytes = 1024
	s.name = bytes.Clone(name[:min(len(name), maxNameBytes)])
}

func (s *session) client(args [][]byte) {
	switch {
	case is(args[0], "SETNAME") && len(args) == 2:
		s.setName(args[1])
		s.ok()
	case is(args[0], "GETNAME"):
		s.value(s.name)
	case is(args[0], "SETINFO"):
		s.ok()
	default:
		s.fail(fmt.Sprintf("ERR unknown subcommand %.40q", args[0]))
	}
}

func (s *session) config(args [][]byte) {
	if is(args[0], "GET") {
		s.pairs(0)
	} else {
		s.fail("ERR Frazil has no settings that CONFIG can change")
	}
}

func (s *session) selectDatabase(args [][]byte) {
	if is(args[0], "0") {
		s.ok()
	} else {
		s.fail("ERR DB index is out of range: every table is in 0")
	}
}

func (s *session) ping(args [][]byte) {
	if len(args) == 0 {
		s.out = redcon.AppendString(s.out, "PONG")
	} else {
		s.value(args[0])
	}
}
