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

	"golang.org/x/term"
)

// steersTerminal reports whether a terminal would act on the character, and not just show it.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// harmless returns text for one line of a terminal, with any control character spelled as an escape.
func harmless(text string) string {
	var out strings.Builder
	for _, r := range text {
		if steersTerminal(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// harmlessLines is harmless for text that is laid out in lines.
func harmlessLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = harmless(line)
	}
	return strings.Join(lines, "\n")
}

// writeAligned writes rows of cells in columns. w must be one that cannot fail.
func writeAligned(w io.Writer, rows [][]string) {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i := range cells {
			cells[i] = harmless(cells[i])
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
		if steersTerminal(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	_, err := w.Write(append(out, '\n'))
	return err
}

// redrawable reports whether f is a terminal on which what was printed can be erased.
func redrawable(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }
