package dialect

import (
	_ "embed" // macros.sql
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

//go:embed macros.sql
var macros string

// Setup makes the macros that translated queries call. It runs after pgcatalog.Setup.
var Setup = strings.NewReplacer(
	"{{time piece}}", token.QuoteText(timePieces.String()),
	"{{plain piece}}", token.QuoteText(plainPiece.String()),
	"{{to_char cases}}", toCharCases(),
).Replace(macros)
