package redis

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
)

//nolint:staticcheck // These are Redis's own words, with their capital.
var (
	errBadCount  = errors.New("Protocol error: invalid multibulk length")
	errBadLength = errors.New("Protocol error: invalid bulk length")
	errBadQuotes = errors.New("Protocol error: unbalanced quotes in request")
)

// parseCommand appends the arguments of the command that the input starts with,
// and returns its size. That is zero if it is broken, or has not all come yet.
// The arguments lie in the input.
func parseCommand(args [][]byte, input []byte) (_ [][]byte, size int, err error) {
	line, rest, whole := bytes.Cut(input, []byte("\n"))
	if !whole {
		return nil, 0, nil
	}
	if input[0] != '*' {
		args, err = parseInline(args, bytes.TrimSuffix(line, []byte("\r")))
		if err != nil {
			return nil, 0, err
		}
		return args, len(line) + 1, nil
	}
	count, ok := parseHeader(line)
	if !ok || count == 0 {
		return nil, 0, errBadCount
	}
	// The first pass only looks for the end, so that a command which comes in many reads makes no garbage.
	end := rest
	for range count {
		if _, end, err = cutBulk(end); end == nil {
			return nil, 0, err
		}
	}
	for range count {
		var arg []byte
		arg, rest, _ = cutBulk(rest)
		args = append(args, arg)
	}
	return args, len(input) - len(end), nil
}

// cutBulk returns the string that the input starts with. rest is nil if that is broken, or has not all come.
func cutBulk(input []byte) (text, rest []byte, err error) {
	if len(input) > 0 && input[0] != '$' {
		return nil, nil, fmt.Errorf("%w: expected '$', got %q", errBadLength, input[0])
	}
	end := bytes.IndexByte(input, '\n')
	if end < 0 {
		return nil, nil, nil
	}
	size, ok := parseHeader(input[:end])
	rest = input[end+1:]
	switch {
	case !ok:
		return nil, nil, errBadLength
	case len(rest) < size+2:
		return nil, nil, nil
	case rest[size] != '\r' || rest[size+1] != '\n':
		return nil, nil, errBadLength
	}
	return rest[:size:size], rest[size+2:], nil
}

// parseHeader reads the number of a line such as "$5\r".
func parseHeader(line []byte) (int, bool) {
	if len(line) < 2 || line[len(line)-1] != '\r' {
		return 0, false
	}
	return parseLength(line[1 : len(line)-1])
}

func parseLength(digits []byte) (n int, ok bool) {
	const maxDigits = 9
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = 10*n + int(digit-'0')
	}
	return n, len(digits) > 0 && len(digits) <= maxDigits
}

// parseInline appends the words of a line as a person types it. It removes quotes in place.
func parseInline(args [][]byte, line []byte) ([][]byte, error) {
	for {
		line = bytes.TrimLeft(line, " ")
		if len(line) == 0 {
			return args, nil
		}
		var (
			word []byte
			ok   bool
		)
		if line[0] == '"' || line[0] == '\'' {
			word, line, ok = cutQuoted(line)
		} else {
			word, line, _ = bytes.Cut(line, []byte(" "))
			ok = !bytes.ContainsAny(word, `"'`)
		}
		if !ok {
			return nil, errBadQuotes
		}
		args = append(args, word)
	}
}

var escapes = map[byte]byte{'n': '\n', 'r': '\r', 't': '\t'}

// cutQuoted returns the word between the line's first byte and its next like it.
func cutQuoted(line []byte) (word, rest []byte, ok bool) {
	quote := line[0]
	word = line[:0]
	for i := 1; i < len(line); i++ {
		c := line[i]
		if c == quote {
			rest = line[i+1:]
			return word, rest, len(rest) == 0 || rest[0] == ' '
		}
		if c == '\\' && i+1 < len(line) {
			i++
			c = cmp.Or(escapes[line[i]], line[i])
		}
		word = append(word, c)
	}
	return nil, nil, false
}
