// Package docs checks the repository's Markdown. It is apart from the end-to-end tests, so that it
// runs without building the gateway.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	require.Empty(t, brokenLinks(t, os.DirFS("../..")))
}

func TestABrokenLinkIsFound(t *testing.T) {
	files := fstest.MapFS{
		"a.md":     {Data: []byte("# A\n[1](#a) [2](d/b.md#the-key-again) [3](d/b.md#code) [4](c.md) [5](https://example.com) `[6](x)`")},
		"d/b.md":   {Data: []byte("## The [`key`](../a.md), again\n```\n# code\n```\n## Twice\n## Twice\n[7](#twice-1) [8](#b)")},
		".git/.md": {Data: []byte("[9](x)")},
	}
	require.Equal(t, []string{"a.md: d/b.md#code", "a.md: c.md", "d/b.md: #b"}, brokenLinks(t, files))
}

func brokenLinks(t *testing.T, files fs.FS) []string {
	var broken []string
	for _, page := range markdownFiles(t, files) {
		text := codeSpan.ReplaceAllString(readProse(t, files, page), "")
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(match[1], "://") && !resolves(t, files, page, match[1]) {
				broken = append(broken, page+": "+match[1])
			}
		}
	}
	return broken
}

func markdownFiles(t *testing.T, files fs.FS) []string {
	var pages []string
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			pages = append(pages, name)
		}
		return nil
	})
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	return pages
}

func resolves(t *testing.T, files fs.FS, page, target string) bool {
	relative, anchor, hasAnchor := strings.Cut(target, "#")
	name := page
	if relative != "" {
		name = path.Join(path.Dir(page), relative)
	}
	if _, err := fs.Stat(files, name); err != nil {
		return false
	}
	return !hasAnchor || slices.Contains(anchors(readProse(t, files, name)), anchor)
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(text string) []string {
	var names []string
	earlier := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		title := strings.ToLower(link.ReplaceAllString(match[1], ""))
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-")
		if count := earlier[name]; count > 0 {
			names = append(names, name+"-"+strconv.Itoa(count))
		} else {
			names = append(names, name)
		}
		earlier[name]++
	}
	return names
}

// readProse returns a page without its blocks of code.
func readProse(t *testing.T, files fs.FS, page string) string {
	text, err := fs.ReadFile(files, page)
	require.NoError(t, err)
	return codeBlock.ReplaceAllString(string(text), "")
}
