package config

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/frazil-io/frazil/internal/query/dialect"
)

const minSQLMemory = 32 << 20

// SQL is the settings of the SQL interfaces.
type SQL struct {
	SQLListen         string   `yaml:"sql_listen" placeholder:"ADDR" help:"Serve SQL over the PostgreSQL protocol at this address."`
	SQLDialect        Word     `yaml:"sql_dialect" default:"duckdb" help:"Give queries the meaning that they have in duckdb or in postgres."`
	SQLTimeout        Duration `yaml:"sql_timeout" default:"1m" help:"Limit how long a query may take, from its arrival to its last row. A wait under --on-backfill=wait does not count."`
	SQLMemoryLimit    Size     `yaml:"sql_memory_limit" default:"512MiB" help:"Limit the memory of each query. This is on top of --memory-limit."`
	SQLThreads        int      `yaml:"sql_threads" placeholder:"N" help:"Run each query on this many threads. The default is one for each core."`
	SQLMaxQueries     int      `yaml:"sql_max_queries" default:"4" help:"Limit how many queries run at once. Others wait their turn."`
	SQLMaxConnections int      `yaml:"sql_max_connections" default:"100" help:"Limit how many connections the PostgreSQL port accepts."`
}

func (c *Config) checkSQL() error {
	if _, err := dialect.Parse(string(c.SQLDialect)); err != nil {
		return err
	}
	switch {
	case c.SQLTimeout <= 0:
		return errors.New("sql_timeout must be more than zero")
	case c.SQLMemoryLimit < minSQLMemory:
		return fmt.Errorf("sql_memory_limit must be at least %s", humanize.IBytes(minSQLMemory))
	case c.SQLThreads < 0:
		return errors.New("sql_threads must not be negative")
	case c.SQLMaxQueries < 1 || c.SQLMaxConnections < 1:
		return errors.New("sql_max_queries and sql_max_connections must be at least 1")
	}
	return c.checkAddress("--sql-listen", c.SQLListen)
}
