package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// Secret is a setting that must reach no log, status or error. It prints and
// encodes as a placeholder, and only Reveal gives its value.
//
// ${NAME} stands for a variable, and ${file:PATH} for a file's contents without
// the line break at their end. One that is missing or empty is an error.
type Secret string

const redacted = "[secret]"

var (
	reference    = regexp.MustCompile(`\$\{(file:[^}]+|[A-Za-z_][A-Za-z0-9_]*)\}`)
	bareVariable = regexp.MustCompile(`^\$[A-Z_][A-Z0-9_]*$`)
)

// ExpandSecret returns text with every reference replaced. What a reference
// stands for is taken as it is.
func ExpandSecret(text string) (Secret, error) {
	if bareVariable.MatchString(text) {
		return "", errors.New("a variable needs braces: ${NAME}, and not $NAME")
	}
	var failed error
	expanded := reference.ReplaceAllStringFunc(text, func(match string) string {
		value, err := resolve(match[len("${") : len(match)-len("}")])
		failed = errors.Join(failed, err)
		return value
	})
	return Secret(expanded), failed
}

func resolve(name string) (string, error) {
	path, isFile := strings.CutPrefix(name, "file:")
	if !isFile {
		if value := os.Getenv(name); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("variable %s is not set, or is empty", name)
	}
	contents, err := os.ReadFile(path)
	value := strings.TrimRight(string(contents), "\r\n")
	if err == nil && value == "" {
		err = fmt.Errorf("file %s is empty", path)
	}
	return value, err
}

// Reveal returns the secret itself.
func (s Secret) Reveal() string { return string(s) }

// Format implements fmt.Formatter, for every verb.
func (Secret) Format(out fmt.State, _ rune) { _, _ = out.Write([]byte(redacted)) }

// MarshalText implements encoding.TextMarshaler, which JSON, YAML and slog use.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// UnmarshalText reads a flag or a variable. That is usually the secret itself,
// so it is expanded only if the whole text is one reference.
func (s *Secret) UnmarshalText(text []byte) (err error) {
	*s = Secret(text)
	if reference.FindString(string(text)) == string(text) {
		*s, err = ExpandSecret(string(text))
	}
	return err
}

// expandedMark starts the text of a token whose references have been replaced. The entries under tables are
// decoded again for each table, and must keep the values that were checked even if a secret's file has changed.
const expandedMark = "\x00expanded\x00"

// UnmarshalYAML implements yaml.NodeUnmarshaler. A secret that looks like
// a number is kept exactly as it was written.
func (s *Secret) UnmarshalYAML(node ast.Node) (err error) {
	var written *token.Token
	switch n := node.(type) {
	case *ast.NullNode:
		*s = ""
		return nil
	case *ast.AnchorNode:
		return s.UnmarshalYAML(n.Value)
	case *ast.LiteralNode:
		written = n.Value.GetToken()
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		written = n.GetToken()
	default:
		return atLine(node, errors.New(`a secret must be text, such as "${NAME}" or "${file:PATH}"`))
	}
	text, isExpanded := strings.CutPrefix(written.Value, expandedMark)
	if isExpanded {
		*s = Secret(text)
		return nil
	}
	if block, ok := node.(*ast.LiteralNode); ok {
		text = strings.TrimRight(block.Value.Value, "\n")
	}
	if *s, err = ExpandSecret(text); err != nil {
		return atLine(node, err)
	}
	written.Value = expandedMark + s.Reveal()
	return nil
}
