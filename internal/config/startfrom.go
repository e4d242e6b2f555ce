package config

// StartFrom names the Iceberg table whose rows a new table begins with.
type StartFrom struct {
	Metadata string `yaml:"metadata"`
}

func (t *Table) checkStartFrom() error { return nil }
