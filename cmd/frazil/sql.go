package main

import (
	"bufio"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/serve/api"
)

type sqlCommand struct {
	client
	Query   string      `arg:"" optional:"" help:"The query. The default is to read it from standard input."`
	Format  config.Word `env:"-" default:"table" enum:"table,csv,json" help:"table, csv, or json with a line for each row."`
	Dialect string      `env:"-" help:"duckdb or postgres. The default is the gateway's sql_dialect."`
	CSV     bool        `env:"-" xor:"format" help:"Short for --format csv."`
	JSON    bool        `env:"-" xor:"format" help:"Short for --format json."`
	Raw     bool        `env:"-" help:"In CSV, put no ' before text that a spreadsheet would run as a formula."`
}

func (c *sqlCommand) Run(ctx context.Context) error {
	if c.Query == "" || c.Query == "-" {
		text, err := io.ReadAll(os.Stdin)
		if err != nil {
			return err
		}
		c.Query = string(text)
	}
	question, _ := json.Marshal(api.Query{SQL: strings.TrimPrefix(c.Query, "\ufeff"), Dialect: c.Dialect})
	body, err := c.open(ctx, http.MethodPost, "/api/v1/sql", question)
	if err != nil {
		return multilineError{err}
	}
	defer body.Close()
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	var p printer = &tablePrinter{out: out}
	if c.CSV || c.Format == "csv" {
		p = &csvPrinter{out: csv.NewWriter(out), raw: c.Raw}
	} else if c.JSON || c.Format == "json" {
		p = &jsonPrinter{out: out}
	}
	ending, err := readResult(json.NewDecoder(body), p)
	for _, why := range ending.Stale {
		warnIfStale(why)
	}
	for _, table := range ending.Incomplete {
		warnOfIncomplete(table)
	}
	for _, notice := range ending.Notices {
		fmt.Fprintln(os.Stderr, "frazil:", escapeControls(notice))
	}
	if err != nil {
		return fmt.Errorf("the result broke off: %w", err)
	} else if ending.Error != "" {
		return multilineError{errors.New(ending.Error)}
	}
	return out.Flush()
}

// readResult prints the rows as they arrive.
func readResult(in *json.Decoder, p printer) (ending api.Ending, err error) {
	defer p.end()
	_, err = in.Token()
	for err == nil && in.More() {
		var member json.Token
		switch member, err = in.Token(); member {
		case "columns":
			var columns []api.Column
			err = in.Decode(&columns)
			p.begin(columns)
		case "rows":
			for _, err = in.Token(); err == nil && in.More(); {
				var row []json.RawMessage
				if err = in.Decode(&row); err == nil {
					err = p.row(row)
				}
			}
			if err == nil {
				_, err = in.Token()
			}
		case "stale":
			err = in.Decode(&ending.Stale)
		case "incomplete":
			err = in.Decode(&ending.Incomplete)
		case "notices":
			err = in.Decode(&ending.Notices)
		case "error":
			err = in.Decode(&ending.Error)
		default:
			err = errors.Join(err, in.Decode(new(json.RawMessage)))
		}
	}
	if err == nil {
		_, err = in.Token()
	}
	return ending, err
}
