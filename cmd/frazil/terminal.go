package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"
)

// isTerminalControl reports whether a terminal would act on the character, and not just show it.
func isTerminalControl(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// escapeControls returns text for one line of a terminal, with any control character written as an escape.
func escapeControls(text string) string {
	var out strings.Builder
	for _, r := range text {
		if isTerminalControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// escapeControlsInLines is escapeControls for text that is laid out in lines.
func escapeControlsInLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = escapeControls(line)
	}
	return strings.Join(lines, "\n")
}

// writeAligned writes rows of cells in columns. w must be one that cannot fail.
func writeAligned(w io.Writer, rows [][]string) {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i := range cells {
			cells[i] = escapeControls(cells[i])
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	_ = out.Flush()
}

func printJSONLine[T any](value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return printJSONText(os.Stdout, text)
}

// printJSONText prints a line, and escapes the control characters that JSON allows.
func printJSONText(w io.Writer, text []byte) error {
	out := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if isTerminalControl(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	_, err := w.Write(append(out, '\n'))
	return err
}

// canRedraw reports whether f is a terminal on which what was printed can be erased.
func canRedraw(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// countOf returns a number with its noun, as in "1 row" and "2 rows".
func countOf[N int | int64](n N, noun string) string {
	return fmt.Sprintf("%d %s", n, english.PluralWord(int(n), noun, ""))
}
