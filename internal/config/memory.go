package config

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/frazil-io/frazil/internal/system/memory"
)

func (c *Config) divideMemory() error {
	if c.MemoryLimit < memory.MinLimit {
		return fmt.Errorf("memory_limit must be at least %s", humanize.IBytes(memory.MinLimit))
	}
	c.Memory = memory.Divide(int64(c.MemoryLimit), c.Data)
	return nil
}
