// Command pgx prints a query's rows as JSON, once in each of pgx's ways to run it.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
)

func main() {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	modes := []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	}
	for _, mode := range modes {
		rows, _ := conn.Query(ctx, os.Args[2], mode, -7)
		all, err := pgx.CollectRows(rows, pgx.RowToMap)
		if err == nil {
			err = json.NewEncoder(os.Stdout).Encode(all)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
