package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/api"
)

type tailCommand struct {
	client
	Table     string      `arg:"" help:"Table to follow."`
	From      string      `env:"-" xor:"start" placeholder:"POSITION" help:"Resume from a position. The default is now."`
	Snapshot  bool        `env:"-" xor:"start" help:"Start with all current rows, as inserts."`
	Columns   config.List `env:"-" placeholder:"NAME,..." help:"Columns to print. The default is the table's own."`
	Filter    string      `env:"-" help:"Conditions joined by AND, such as \"status = 'paid' and total > 10\"."`
	Before    bool        `env:"-" help:"Add the row that an update or a delete replaced."`
	Follow    bool        `env:"-" default:"true" negatable:"" help:"Wait for more changes."`
	Positions bool        `env:"-" help:"Print a line with the position after each commit."`
}

func (c *tailCommand) Run(ctx context.Context) error {
	query := url.Values{
		"columns": c.Columns, "filter": {c.Filter}, "from": {c.From},
		"before": {strconv.FormatBool(c.Before)}, "follow": {strconv.FormatBool(c.Follow)},
	}
	if c.From == "" && !c.Snapshot {
		query.Set("from", "now")
	}
	body, err := c.open(ctx, http.MethodGet, "/api/v1/tables"+tablePath(c.Table, "/changes?"+query.Encode()), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	reached, err := c.print(bufio.NewReader(body))
	switch {
	case ctx.Err() != nil || err == nil:
		return nil
	case reached != "":
		return failure.Errorf(failure.Unavailable, "%w (to go on, give --from %s)", err, reached)
	default:
		return err
	}
}

// print copies the stream's lines, and returns the last position.
func (c *tailCommand) print(lines *bufio.Reader) (string, error) {
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	var last api.Mark
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return last.Position, nil
		} else if err != nil {
			return last.Position, fmt.Errorf("the stream broke off: %w", err)
		}
		show := bytes.HasPrefix(line, []byte(`{"change"`))
		if !show {
			var mark api.Mark
			if err := json.Unmarshal(line, &mark); err != nil {
				return last.Position, c.notAGatewayError("200 OK")
			} else if mark.Error != "" {
				return last.Position, errors.New(mark.Error)
			}
			if last.Stale == "" {
				warnIfStale(mark.Stale)
			}
			show = c.Positions && mark != last
			last = mark
		}
		if show {
			err = printJSONText(out, bytes.TrimSpace(line))
		}
		if err == nil && lines.Buffered() == 0 {
			err = out.Flush()
		}
		if err != nil {
			return last.Position, err
		}
	}
}
