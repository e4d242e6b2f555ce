package status

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryCauseAndMarkHasARunbookEntry(t *testing.T) {
	runbook := readText(t, "../../docs/runbook.md")
	causes := declaredCauses(t)
	require.Contains(t, causes, string(Failure))

	headings := []string{"`stale`", "`incomplete`", "`erase_overdue`", "`at_risk`", "Missed deletes", "Damaged chunks", "Failing rolls", "Stopped rolls"}
	for _, cause := range causes {
		headings = append(headings, "`"+cause+"`")
	}
	threeParts := regexp.MustCompile("(?s)\n\\*\\*You see\\*\\*.*```text\n.*\n\\*\\*Check\\*\\*.*\n\\*\\*Run\\*\\*.*```sh\n")
	for _, heading := range headings {
		_, entry, found := strings.Cut(runbook, "\n### "+heading+"\n")
		require.True(t, found, "docs/runbook.md has no entry for %s", heading)
		entry, _, _ = strings.Cut(entry, "\n##")
		require.Regexp(t, threeParts, entry, "the entry for %s must quote a message, say what to check, and give a command", heading)
	}
}

func TestEveryAlertLeadsToARunbookEntry(t *testing.T) {
	runbook := readText(t, "../../docs/runbook.md")
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readText(t, "../../deploy/alerts.yaml"), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		row := regexp.MustCompile("\n\\| `" + alert[1] + "` \\|.*\\]\\(#")
		require.True(t, row.MatchString(runbook), "the table of alerts in docs/runbook.md has no link for %s", alert[1])
	}
}

// declaredCauses reads the constants from the source, so that a new one cannot be left out.
func declaredCauses(t *testing.T) []string {
	paths, err := filepath.Glob("*.go")
	require.NoError(t, err)
	var causes []string
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok {
				continue
			}
			if name, ok := spec.Type.(*ast.Ident); !ok || name.Name != "Cause" {
				continue
			}
			for _, value := range spec.Values {
				cause, err := strconv.Unquote(value.(*ast.BasicLit).Value)
				require.NoError(t, err)
				causes = append(causes, cause)
			}
		}
	}
	return causes
}

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
