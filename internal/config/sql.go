package config

// SQL is the settings of the SQL interfaces.
type SQL struct {
	SQLListen string `yaml:"sql_listen" placeholder:"ADDR" help:"Address of the PostgreSQL protocol."`
}

func (c *Config) checkSQL() error { return c.checkAddress("--sql-listen", c.SQLListen) }
