package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
)

// loader sends loadTable requests for one table over one connection, and reuses its memory.
type loader struct {
	url    string
	client *http.Client
	body   bytes.Buffer
}

func newLoader(url string) *loader { return &loader{url: url, client: &http.Client{Timeout: patience}} }

// load returns the answer, which is valid until the next call.
func (l *loader) load() ([]byte, error) {
	reply, err := l.client.Get(l.url)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	l.body.Reset()
	if _, err := l.body.ReadFrom(reply.Body); err != nil {
		return nil, err
	}
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("load %s: %s: %.300s", l.url, reply.Status, l.body.Bytes())
	}
	return l.body.Bytes(), nil
}

type loopCommand struct {
	URL string `required:"" help:"The table in a REST catalog."`
}

func (c loopCommand) Run(ctx context.Context) error {
	table, loads := newLoader(c.URL), 0
	for ; ctx.Err() == nil; loads++ {
		if _, err := table.load(); err != nil {
			return err
		}
	}
	return answer(map[string]int{"loads": loads})
}
