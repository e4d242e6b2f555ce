package redis

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/redcon"

	"github.com/frazil-io/frazil/internal/system/memory"
)

// readAll returns the commands of the input, and the error that ended them.
func readAll(t *testing.T, input io.Reader, loan *memory.Loan, signedIn bool) (all [][]string, err error) {
	r := newReader(input, loan, func() {})
	for err == nil {
		var commands [][][]byte
		commands, err = r.read(t.Context(), signedIn)
		for _, args := range commands {
			all = append(all, words(args))
		}
	}
	return all, err
}

func words(args [][]byte) (out []string) {
	for _, arg := range args {
		out = append(out, string(arg))
	}
	return out
}

// ragged gives its input in pieces of random sizes.
type ragged struct {
	io.Reader
	random *rand.Rand
}

func (r ragged) Read(p []byte) (int, error) {
	return r.Reader.Read(p[:min(len(p), 1+r.random.IntN(1<<r.random.IntN(15)))])
}

func TestCommandsOfAnySizeComeInAnyPieces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var (
		input []byte
		want  [][]string
	)
	for range 300 {
		args := make([]string, 1+random.IntN(1<<random.IntN(13)))
		input = redcon.AppendArray(input, len(args))
		for i := range args {
			args[i] = strings.Repeat("$\r\n*", random.IntN(1+(1<<random.IntN(16))/len(args)))
			input = redcon.AppendBulkString(input, args[i])
		}
		input, want = append(input, strings.Repeat("\r\n", random.IntN(2)*random.IntN(5000))...), append(want, args)
	}
	loan := memory.NewLender("tests", 2<<20).Loan()
	got, err := readAll(t, ragged{bytes.NewReader(input), random}, loan, true)
	require.ErrorIs(t, err, io.EOF)
	require.Equal(t, want, got)
	require.Zero(t, loan.Used())
}

func TestInlineCommandsAreReadAsTheLibraryReadsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{" ", " ", "a", "bc", `"`, `'`, `\`, "n", `"d e"`, ` 'f' `}
	for range 5000 {
		line := "GET "
		for range random.IntN(7) {
			line += pieces[random.IntN(len(pieces))]
		}
		line += "\r\n"
		want, refusal := redcon.NewReader(strings.NewReader(line)).ReadCommand()
		got, err := readAll(t, iotest.OneByteReader(strings.NewReader(line)), nil, true)
		if refusal != nil {
			require.ErrorIs(t, err, errBadQuotes, line)
		} else {
			require.Equal(t, [][]string{words(want.Args)}, got, line)
		}
	}
}

func TestBrokenAndLongCommandsEndTheInput(t *testing.T) {
	const ping = "*1\r\n$4\r\nPING\r\n"
	for input, want := range map[string]error{
		"*0\r\n": errBadCount, "*-1\r\n": errBadCount, "*1\n": errBadCount, "*99999999999999999999\r\n": errBadCount,
		"*1\r\n:1\r\n": errBadLength, "*1\r\n$-1\r\n": errBadLength, "*1\r\n$1\r\nab\r\n": errBadLength,
		"*1\r\n$\r\n": errBadLength,
		"*1\r\n$999999999\r\n" + strings.Repeat("x", maxCommandBytes): errTooLong,
		strings.Repeat("a ", maxCommandBytes):                         errTooLong,
	} {
		got, err := readAll(t, strings.NewReader(ping+input), nil, true)
		require.ErrorIs(t, err, want, "%.40q", input)
		require.Equal(t, [][]string{{"PING"}}, got)
	}
}

func TestAStrangerGetsRoomForALongTokenAndNoMore(t *testing.T) {
	for size, want := range map[int]error{60 << 10: io.EOF, 70 << 10: errLongBeforeSignIn} {
		input := redcon.AppendBulkString([]byte("*2\r\n$4\r\nAUTH\r\n"), strings.Repeat("x", size))
		got, err := readAll(t, bytes.NewReader(input), nil, false)
		require.ErrorIs(t, err, want)
		require.Equal(t, errors.Is(err, io.EOF), len(got) == 1)
	}
}
