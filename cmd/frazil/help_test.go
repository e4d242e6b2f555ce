package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestExamplesParse(t *testing.T) {
	word := regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	for name, lines := range examples {
		for _, line := range lines {
			line, _, _ = strings.Cut(line, " > ")
			args := word.FindAllString(line, -1)[1:]
			for i, arg := range args {
				args[i] = strings.Trim(arg, `'"`)
			}
			parsed, err := newParser(&commands{}).Parse(args)
			require.NoError(t, err, line)
			require.Equal(t, name, parsed.Selected().Name, line)
		}
	}
}
