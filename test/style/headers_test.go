// Package style_test checks what the linters have no rule for.
package style_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The header of an if, a switch or a for may assign only what it goes on to test.
func TestNoStatementHidesInAHeader(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		for _, at := range findHidden(file) {
			t.Errorf("%s: put this statement on a line of its own", files.Position(at))
		}
		return err
	})
	require.NoError(t, err)
}

func TestTheCheckTellsHiddenStatementsFromPlainOnes(t *testing.T) {
	for statement, isHidden := range map[string]bool{
		"if value, err = f(); err != nil {}":        false,
		"for i := 0; ; i++ {}":                      false,
		"switch n := f(); { case n > 0: }":          false,
		"if retry = first; !checked {}":             true,
		"if f(); err != nil {}":                     true,
		"for moved := false; ; {}":                  true,
		"if a, b = f(), g(); a {}":                  true,
		"switch head = f(); { case err != nil: g }": true,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() {"+statement+"}", 0)
		require.NoError(t, err)
		require.Equal(t, isHidden, len(findHidden(file)) > 0, statement)
	}
}

func findHidden(file *ast.File) (found []token.Pos) {
	for node := range ast.Preorder(file) {
		var (
			init  ast.Stmt
			tests []ast.Node
		)
		switch n := node.(type) {
		case *ast.IfStmt:
			init, tests = n.Init, []ast.Node{n.Cond}
		case *ast.ForStmt:
			init, tests = n.Init, []ast.Node{n.Cond, n.Post}
		case *ast.SwitchStmt:
			init, tests = n.Init, []ast.Node{n.Tag}
			for _, clause := range n.Body.List {
				for _, test := range clause.(*ast.CaseClause).List {
					tests = append(tests, test)
				}
			}
		}
		if init != nil && !isTested(init, tests) {
			found = append(found, init.Pos())
		}
	}
	return found
}

// isTested reports whether the statement is an assignment, each of whose values the tests look at.
// Of the results of one call, one is enough.
func isTested(init ast.Stmt, tests []ast.Node) bool {
	assignment, ok := init.(*ast.AssignStmt)
	if !ok {
		return false
	}
	mentioned := map[string]bool{}
	for _, test := range tests {
		if test == nil {
			continue
		}
		for node := range ast.Preorder(test) {
			if expression, ok := node.(ast.Expr); ok {
				mentioned[types.ExprString(expression)] = true
			}
		}
	}
	tested := 0
	for _, target := range assignment.Lhs {
		if mentioned[types.ExprString(target)] {
			tested++
		}
	}
	return tested >= len(assignment.Rhs)
}
