// Package test runs the real binary against a broker, and reads it over HTTP
// with Apache's Iceberg library.
package test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

var binary string

// command returns a run of the binary. Go caches a test's result by the files
// that the test itself looks at, so this first looks at the binary's sources.
func command(ctx context.Context, args ...string) *exec.Cmd {
	lookAtSources()
	return exec.CommandContext(ctx, binary, args...)
}

var lookAtSources = sync.OnceFunc(func() {
	for _, dir := range []string{"../cmd", "../internal", "../go.mod"} {
		_ = filepath.Walk(dir, func(string, fs.FileInfo, error) error { return nil })
	}
})

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "frazil-test-")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "frazil")
	args := []string{"build", "-o", binary}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	code := 1
	if out, err := exec.Command("go", append(args, "../cmd/frazil")...).CombinedOutput(); err != nil {
		fmt.Printf("build: %v\n%s", err, out)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}
