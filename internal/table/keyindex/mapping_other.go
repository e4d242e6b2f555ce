//go:build !linux && !darwin

package keyindex

import "github.com/frazil-io/frazil/internal/system/disk"

// mapFile returns nil on this system, so each probe reads the file.
func mapFile(disk.ReadFile, int) []byte { return nil }

func unmap([]byte) {}
