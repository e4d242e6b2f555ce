//go:build cgo

package duck

import (
	"errors"
	"fmt"
	"strconv"

	c "github.com/duckdb/duckdb-go-bindings"

	"github.com/frazil-io/frazil/internal/query/worker"
)

func open(s worker.Settings) (*database, error) {
	if s.Borrows {
		if err := borrowFiles(s); err != nil {
			return nil, err
		}
	}
	var config c.Config
	c.CreateConfig(&config)
	defer c.DestroyConfig(&config)
	for name, value := range map[string]string{
		"threads":                      strconv.Itoa(s.Threads),
		"memory_limit":                 fmt.Sprintf("%dB", s.MemoryBytes),
		"temp_directory":               s.SpillDir,
		"max_temp_directory_size":      fmt.Sprintf("%dB", s.SpillBytes),
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"allow_community_extensions":   "false",
		"allow_persistent_secrets":     "false",
		"enable_external_file_cache":   "false", // the kernel has one
	} {
		if c.SetConfig(config, name, value) != c.StateSuccess {
			return nil, fmt.Errorf("DuckDB does not take the setting %s", name)
		}
	}
	var (
		db      database
		message string
	)
	if c.OpenExt(":memory:", &db.handle, config, &message) != c.StateSuccess {
		return nil, errors.New(message)
	}
	c.Connect(db.handle, &db.connection)
	defer db.end()
	if err := errors.Join(db.addAlive(), db.addGiven()); err != nil {
		return nil, err
	}
	return &db, db.script(s.Setup + `;
		SET GLOBAL TimeZone = 'UTC';
		SET GLOBAL parquet_metadata_cache = true;
		SET GLOBAL allowed_directories = ['` + worker.Files + `/'];
		SET GLOBAL enable_external_access = false;
		SET GLOBAL lock_configuration = true`)
}
