package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/serve/api"
)

// printer writes a result in one format.
type printer interface {
	begin([]api.Column)
	row([]json.RawMessage) error
	end()
}

// unquote returns a string without its quotes, and any other value as JSON.
func unquote(value json.RawMessage) (text string, isString bool) {
	if value[0] != '"' {
		return string(value), false
	}
	_ = json.Unmarshal(value, &text) // it has been read as JSON once
	return text, true
}

// tablePrinter aligns a page of rows at a time, so that a long result streams.
type tablePrinter struct {
	out   io.Writer
	page  [][]string
	count int
	plan  bool // the result is EXPLAIN's, whose last cell is a drawing
	// hasNoResult is set for a statement that gives no columns, such as a CREATE.
	hasNoResult bool
}

func (p *tablePrinter) begin(columns []api.Column) {
	p.hasNoResult = len(columns) == 0
	if p.plan = len(columns) == 2 && columns[1].Name == "explain_value"; p.plan {
		return
	}
	p.page = make([][]string, 2)
	for _, c := range columns {
		p.page[0] = append(p.page[0], c.Name)
		p.page[1] = append(p.page[1], strings.Repeat("-", len([]rune(c.Name))))
	}
}

func (p *tablePrinter) row(values []json.RawMessage) error {
	const pageRows = 1000
	if p.plan {
		drawing, _ := unquote(values[1])
		_, err := fmt.Fprintln(p.out, escapeControlsInLines(drawing))
		return err
	}
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i], _ = unquote(value)
		if string(value) == "null" {
			cells[i] = "NULL"
		}
	}
	p.page = append(p.page, cells)
	p.count++
	if len(p.page) > pageRows {
		writeAligned(p.out, p.page)
		p.page = nil
	}
	return nil
}

func (p *tablePrinter) end() {
	if !p.plan && !p.hasNoResult {
		writeAligned(p.out, p.page)
		fmt.Fprintf(p.out, "(%s)\n", countOf(p.count, "row"))
	}
}

type csvPrinter struct {
	out *csv.Writer
	raw bool
}

func (p *csvPrinter) text(text string) string {
	if !p.raw && text != "" && strings.IndexByte("=+-@\t\r", text[0]) >= 0 {
		return "'" + text
	}
	return text
}

func (p *csvPrinter) begin(columns []api.Column) {
	if len(columns) == 0 {
		return
	}
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = p.text(c.Name)
	}
	_ = p.out.Write(names) // the first row fails too
}

func (p *csvPrinter) row(values []json.RawMessage) error {
	cells := make([]string, len(values))
	for i, value := range values {
		if text, isString := unquote(value); isString {
			cells[i] = p.text(text)
		} else if text != "null" {
			cells[i] = text
		}
	}
	return p.out.Write(cells)
}

func (p *csvPrinter) end() { p.out.Flush() }

type jsonPrinter struct {
	out     io.Writer
	columns []api.Column
}

func (p *jsonPrinter) begin(columns []api.Column) { p.columns = columns }

func (p *jsonPrinter) row(values []json.RawMessage) error {
	line := []byte("{")
	for i, value := range values {
		line = append(column.AppendName(line, p.columns[i].Name), value...)
	}
	return printJSONText(p.out, append(line, '}'))
}

func (p *jsonPrinter) end() {}
