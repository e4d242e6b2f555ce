package config_test

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/config"
)

func TestTheReferenceHasEverySettingAndItsDefault(t *testing.T) {
	inCode := map[string]string{}
	for _, of := range []reflect.Type{reflect.TypeFor[config.Config](), reflect.TypeFor[config.View]()} {
		for _, f := range reflect.VisibleFields(of) {
			if name := f.Tag.Get("yaml"); name != "" && name != "-" && !f.Anonymous {
				inCode[name] = f.Tag.Get("default")
			}
		}
	}
	page, err := os.ReadFile("../../docs/settings.md")
	require.NoError(t, err)
	inManual, quoted := map[string]string{}, regexp.MustCompile("`([^`]+)`")
	for line := range strings.Lines(string(page)) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(line, "|")
		defaults := quoted.FindAllStringSubmatch(cells[3], -1)
		for i, name := range quoted.FindAllStringSubmatch(cells[1], -1) {
			inManual[name[1]] = ""
			if i < len(defaults) {
				inManual[name[1]] = defaults[i][1]
			}
		}
	}
	require.Equal(t, inCode, inManual)
}
