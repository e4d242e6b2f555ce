package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/frazil-io/frazil/internal/status"
)

type verifyCommand struct {
	client
	Tables []string `arg:"" name:"table" help:"Tables to verify."`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	var failed []string
	for _, name := range c.Tables {
		done := showWaiting("Verifying " + name)
		v, err := call[status.Verdict](ctx, c.client, http.MethodPost, tablePath(name, "/verify"))
		done()
		if err != nil {
			return err
		}
		outcome := "ok"
		if v.Differences > 0 {
			outcome = countOf(v.Differences, "difference")
			failed = append(failed, v.Table)
		}
		fmt.Printf("%s: %s. Checked %s, read %s, and compared %s",
			v.Table, outcome, countOf(v.Chunks, "chunk"), countOf(v.Records, "record"), countOf(v.Compared, "row"))
		if v.Unchecked > 0 {
			fmt.Printf(". Kafka no longer has the records of %d more", v.Unchecked)
		}
		if v.ReadableRejects > 0 {
			fmt.Printf(". %s can now be read, and would be stored by `frazil rebuild`",
				countOf(v.ReadableRejects, "rejected record"))
		}
		fmt.Println(".")
		for _, example := range v.Examples {
			fmt.Println("  " + escapeControls(example))
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("differences in %s", strings.Join(failed, ", "))
	}
	return nil
}
