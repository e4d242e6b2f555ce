package postgres

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/token"
)

var (
	errCopySyntax = query.Errorf(query.Syntax, "write COPY (query) TO STDOUT or COPY table (columns) TO STDOUT, "+
		"and then any options, as in (FORMAT csv, HEADER)")
	errCopyFrom = query.Errorf(query.ReadOnly,
		"Frazil is read-only, and has no COPY FROM: to change a table, write to its Kafka topic")
	errCopyTarget = query.Errorf(query.Unsupported,
		`COPY cannot reach the gateway's files or programs: write TO STDOUT, or use psql's \copy`)
)

// readCopy splits a COPY statement into its query and its format.
func readCopy(l token.List) (token.List, *copyFormat, error) {
	selection, rest := cutCopySource(l[1:])
	switch {
	case rest.Has(0, "from"):
		return nil, nil, errCopyFrom
	case len(selection) == 0 || len(rest) < 2 || !rest.Has(0, "to"):
		return nil, nil, errCopySyntax
	case !rest.Has(1, "stdout"):
		return nil, nil, errCopyTarget
	}
	options, err := readCopyOptions(rest[2:])
	if err != nil {
		return nil, nil, err
	}
	format, err := options.format()
	return selection, format, err
}

// cutCopySource reads a query in parentheses, or a table and its columns. It returns no query if there is neither.
func cutCopySource(l token.List) (selection, rest token.List) {
	if l.Has(0, "(") && l.Match(0) > 0 {
		return l[1:l.Match(0)], l[l.Match(0)+1:]
	}
	end := 1
	for l.Has(end, ".") {
		end += 2
	}
	if end > len(l) {
		return nil, nil
	}
	name, columns, rest := l[:end], token.List{{Text: "*"}}, l[end:]
	if rest.Has(0, "(") && rest.Match(0) > 0 {
		columns, rest = rest[1:rest.Match(0)], rest[rest.Match(0)+1:]
		if _, ok := readNames(columns); !ok {
			return nil, nil
		}
	}
	word := func(text string) token.List { return token.List{{Kind: token.Word, Space: " ", Text: text}} }
	selection = slices.Concat(word("SELECT"), columns, word("FROM"), name)
	selection[1].Space, selection[len(columns)+2].Space = " ", " "
	return selection, rest
}

// readNames reads one or more names with commas between them.
func readNames(l token.List) (names []string, ok bool) {
	for i, t := range l {
		switch {
		case i%2 == 1 && t.Text == ",":
		case i%2 == 0 && (t.Kind == token.Word || t.Kind == token.Quoted):
			names = append(names, t.Value())
		default:
			return nil, false
		}
	}
	return names, len(l)%2 == 1
}

// copyOptions holds the tokens of each option's value, by the option's name.
type copyOptions map[string]token.List

// readCopyOptions reads a list in parentheses, or the older form, as in CSV HEADER DELIMITER AS '|'.
func readCopyOptions(l token.List) (copyOptions, error) {
	if l.Has(0, "with") {
		l = l[1:]
	}
	cut := cutOlderOption
	if l.Has(0, "(") && l.Match(0) == len(l)-1 {
		l, cut = l[1:len(l)-1], cutOption
	}
	options := copyOptions{}
	for len(l) > 0 {
		name, value, rest := cut(l)
		if _, repeated := options[name]; repeated {
			return nil, query.Errorf(query.Syntax, "COPY has the option %.80q twice", name)
		}
		if len(value) == 1 {
			if _, err := readValue(value[0]); err != nil {
				return nil, err
			}
		}
		options[name], l = value, rest
	}
	return options, nil
}

func cutOption(l token.List) (name string, value, rest token.List) {
	name, l = l[0].Value(), l[1:]
	switch {
	case l.Has(0, "(") && l.Match(0) > 0:
		value, l = l[1:l.Match(0)], l[l.Match(0)+1:]
	case len(l) > 0 && !l.Has(0, ","):
		value, l = l[:1], l[1:]
	}
	if l.Has(0, ",") {
		l = l[1:]
	}
	return name, value, l
}

func cutOlderOption(l token.List) (name string, value, rest token.List) {
	switch name = l[0].Value(); {
	case name == "csv", name == "binary":
		return "format", l[:1], l[1:]
	case l.Has(0, "force", "quote") && len(l) > 2:
		end := 3
		for l.Has(end, ",") && end+1 < len(l) {
			end += 2
		}
		return "force_quote", l[2:end], l[end:]
	case l.Has(1, "as") && len(l) > 2:
		return name, l[2:3], l[3:]
	case len(l) > 1 && l[1].Kind == token.String:
		return name, l[1:2], l[2:]
	default:
		return name, nil, l[1:]
	}
}

// optionsByFormat lists what each format takes, beside format and encoding.
var optionsByFormat = map[string][]string{
	"text":   {"delimiter", "null", "header"},
	"csv":    {"delimiter", "null", "header", "quote", "escape", "force_quote"},
	"binary": {},
}

// format checks the options as PostgreSQL does, and fills in its defaults.
func (o copyOptions) format() (*copyFormat, error) {
	name := strings.ToLower(o.text("format", "text"))
	allowed, known := optionsByFormat[name]
	if !known {
		return nil, query.Errorf(query.BadValue, "COPY's format is text, csv or binary")
	}
	for option := range o {
		if option != "format" && option != "encoding" && !slices.Contains(allowed, option) {
			return nil, query.Errorf(query.Syntax, "COPY in the format %s has no option %.80q", name, option)
		}
	}
	if encoding := strings.ToUpper(o.text("encoding", "UTF8")); encoding != "UTF8" && encoding != "UTF-8" {
		return nil, query.Errorf(query.Unsupported, "COPY's encoding is always UTF8")
	}
	f := &copyFormat{isCSV: name == "csv", isBinary: name == "binary"}
	delimiter, null := "\t", `\N`
	if f.isCSV {
		delimiter, null = ",", ""
	}
	f.null = o.text("null", null)
	f.delimiter = o.character("delimiter", delimiter)
	f.quote = o.character("quote", `"`)
	f.escape = o.character("escape", string(f.quote))
	if value, given := o["header"]; given {
		if f.hasHeader, known = parseBool(o.text("header", "")); !known && len(value) > 0 {
			return nil, query.Errorf(query.BadValue, "COPY's header is true or false")
		}
		f.hasHeader = f.hasHeader || len(value) == 0
	}
	if value, given := o["force_quote"]; given {
		f.quotesAll = len(value) == 1 && value.Has(0, "*")
		if f.quoted, known = readNames(value); !known && !f.quotesAll {
			return nil, query.Errorf(query.Syntax, "COPY's force_quote takes * or a list of columns")
		}
	}
	return f, f.check()
}

// text returns an option's value, or otherwise if the option is not given.
func (o copyOptions) text(name, otherwise string) string {
	value, given := o[name]
	switch {
	case !given:
		return otherwise
	case len(value) != 1:
		return ""
	default:
		text, _ := readValue(value[0]) // readCopyOptions has checked it
		return text
	}
}

// character returns zero unless the option is one character of ASCII that ends no line.
func (o copyOptions) character(name, otherwise string) byte {
	text := o.text(name, otherwise)
	if len(text) != 1 || text[0] >= utf8.RuneSelf || text == "\n" || text == "\r" {
		return 0
	}
	return text[0]
}

// check refuses a format whose output could not be read back.
func (f *copyFormat) check() error {
	var problem string
	switch {
	case f.delimiter == 0 || f.quote == 0 || f.escape == 0:
		problem = "delimiter, quote and escape must each be one character of ASCII that ends no line"
	case !f.isCSV && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, f.delimiter) >= 0:
		problem = "delimiter cannot be a backslash, a dot, a digit or a small letter, except in CSV"
	case f.isCSV && f.delimiter == f.quote:
		problem = "delimiter and quote must differ"
	case strings.ContainsAny(f.null, "\r\n"+string(f.delimiter)), f.isCSV && strings.IndexByte(f.null, f.quote) >= 0:
		problem = "text for null cannot have the delimiter, the quote or the end of a line"
	default:
		return nil
	}
	return query.Errorf(query.BadValue, "COPY's %s", problem)
}
