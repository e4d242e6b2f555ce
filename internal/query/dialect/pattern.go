package dialect

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// like applies LIKE or ILIKE, perhaps with NOT. Without an ESCAPE clause, PostgreSQL has the backslash and DuckDB none.
func (t *translation) like(e expr, words string, pattern expr, escape *expr) expr {
	if escape != nil {
		return build(boolean, "({1} "+words+" {2} ESCAPE {3})", e, pattern, *escape)
	}
	if value, ok := pattern.textValue(); ok && !strings.Contains(value, `\`) {
		return build(boolean, "({1} "+words+" {2})", e, pattern)
	}
	t.differs("LIKE takes a backslash in its pattern as an ordinary character")
	return build(boolean, "({1} "+words+` {2} ESCAPE '\')`, e, pattern)
}

// matches applies ~, ~*, !~ or !~*.
func (t *translation) matches(e expr, op string, pattern expr) expr {
	value, _ := pattern.textValue()
	if !anchored.MatchString(value) {
		t.differs(op + " needs its pattern to match all of the text, and not a part")
	}
	flags := "s"
	if strings.HasSuffix(op, "*") {
		flags = "si"
	}
	match := build(boolean, "regexp_matches({1}, {2}, '"+flags+"')", e, t.regexp(pattern))
	if op[0] == '!' {
		return build(boolean, "(NOT {1})", match)
	}
	return match
}

// anchored matches simple patterns that must match all of the text in either dialect.
var anchored = regexp.MustCompile(`^\^[^|\\.:]*\$$`)

func (t *translation) similar(e, pattern expr, escape *expr) expr {
	t.differs("SIMILAR TO takes a regular expression, in which % and _ are ordinary characters")
	mark := `\`
	value, ok := pattern.textValue()
	if escape != nil && ok {
		mark, ok = escape.textValue()
	}
	if !ok || utf8.RuneCountInString(mark) > 1 {
		return t.refuse("SIMILAR TO with a pattern that is no literal", "use ~ or LIKE")
	}
	var re strings.Builder
	escaped, inBrackets := false, false
	for _, r := range value {
		switch s := string(r); {
		case escaped && r == '"':
			escaped = false
		case escaped:
			re.WriteString(`\` + s)
			escaped = false
		case s == mark:
			escaped = true
		case r == '\\':
			re.WriteString(`\\`)
		case inBrackets || r == '[':
			re.WriteString(s)
			inBrackets = r != ']' || strings.HasSuffix(re.String(), ":]")
		case r == '%':
			re.WriteString(".*")
		case r == '_':
			re.WriteString(".")
		case r == '.', r == '^', r == '$':
			re.WriteString(`\` + s)
		default:
			re.WriteString(s)
		}
	}
	return build(boolean, "regexp_full_match({1}, {2}, 's')", e, t.regexp(textLiteral(re.String())))
}

// patternPiece matches what RE2 may read otherwise than PostgreSQL does.
var patternPiece = regexp.MustCompile(`(?s)\\(?:u[[:xdigit:]]{4}|.)|\[:\w+:\]|\[\^?\]?|\]|\(\?[^:]\)?`)

// classes holds what PostgreSQL's classes of characters are within brackets. RE2's own have only ASCII.
var classes = map[string]string{
	`\w`: `\pL\pN_`, `\s`: `\s\v`, `\d`: `\d`, `[:alpha:]`: `\pL`, `[:alnum:]`: `\pL\pN`, `[:upper:]`: `\p{Lu}`,
	`[:lower:]`: `\p{Ll}`, `[:word:]`: `\pL\pN_`, `[:digit:]`: `\d`, `[:space:]`: `\s\v`, `[:blank:]`: ` \t`,
	`[:xdigit:]`: `[:xdigit:]`, `[:punct:]`: `[:punct:]`, `[:ascii:]`: `[:ascii:]`, `[:cntrl:]`: `[:cntrl:]`,
}

// escapes holds the other escapes that RE2 has too.
var escapes = map[string]string{
	`\n`: `\n`, `\r`: `\r`, `\t`: `\t`, `\f`: `\f`, `\v`: `\v`, `\a`: `\a`, `\e`: `\x1b`, `\b`: `\x08`, `\B`: `\\`,
	`\A`: `\A`, `\Z`: `\z`, `\y`: `\b`, `\Y`: `\B`, `\D`: `\D`, `\S`: `\S`, `(?i)`: `(?i)`,
}

// regexp returns a regular expression of PostgreSQL as one of RE2, which DuckDB uses.
func (t *translation) regexp(pattern expr) expr {
	value, ok := pattern.textValue()
	if !ok {
		return build(text, "pg_dialect.pattern({1})", pattern)
	}
	inBrackets := false
	return textLiteral(patternPiece.ReplaceAllStringFunc(value, func(piece string) string {
		class, isClass := classes[piece]
		negated, isNegated := classes[strings.ToLower(piece)]
		switch second, _ := utf8.DecodeRuneInString(piece[1:]); {
		case isClass && inBrackets:
			return class
		case isClass && piece[0] == '\\':
			return "[" + class + "]"
		case isNegated && !inBrackets && piece[0] == '\\':
			return "[^" + negated + "]"
		case piece[0] == '(' && inBrackets:
			inBrackets = !strings.Contains(piece, "]")
			return piece
		case escapes[piece] != "":
			return escapes[piece]
		case piece == "]":
			inBrackets = false
			return piece
		case piece[0] == '[' && second != ':':
			inBrackets = !inBrackets || !strings.HasSuffix(piece, "]")
			return piece
		case second == 'u' && len(piece) > 2:
			return `\x{` + piece[2:] + "}"
		case piece[0] == '\\' && !unicode.IsLetter(second) && !unicode.IsDigit(second):
			return `\x{` + strconv.FormatInt(int64(second), 16) + "}"
		default:
			t.refuse(piece+" in a regular expression", "write the pattern without it")
			return piece
		}
	}))
}

// extracting is regexp for a function that uses the matched text. Among the matches that start first, PostgreSQL takes
// the longest, and RE2 the first alternative, so a pattern is refused if that could matter.
func (t *translation) extracting(pattern expr) (_ expr, parsed *syntax.Regexp) {
	pattern = t.regexp(pattern)
	if !pattern.isLiteral {
		return build(text, "pg_dialect.extracting({1})", pattern), nil
	}
	t.patternBytes += len(pattern.value)
	if t.patternBytes > maxPatternBytes {
		t.stop(overLimit, "the patterns that extract, split or replace text are too long for sql_dialect postgres")
	}
	parsed, err := syntax.Parse(pattern.value, syntax.Perl|syntax.DotNL)
	if err != nil {
		t.reject("2201B", "invalid regular expression: %v", err)
		return pattern, nil
	}
	var greedy, lazy, ambiguous bool
	var visit func(*syntax.Regexp)
	visit = func(re *syntax.Regexp) {
		switch re.Op {
		case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
			isLazy := re.Flags&syntax.NonGreedy != 0
			lazy = lazy || isLazy
			greedy = greedy || !isLazy && (re.Op != syntax.OpRepeat || re.Min != re.Max)
		case syntax.OpAlternate:
			ambiguous = ambiguous || !startApart(re.Sub)
		default:
		}
		for _, sub := range re.Sub {
			visit(sub)
		}
	}
	visit(parsed)
	if ambiguous || greedy && lazy {
		t.refuse("taking text by a pattern whose alternatives can start alike, or with both greedy and lazy repeats",
			"simplify the pattern, or call DuckDB's regexp_extract or main.regexp_replace")
	}
	return pattern, parsed
}

// startApart reports whether the first character, or an anchor, decides between the alternatives.
func startApart(alternatives []*syntax.Regexp) bool {
	const mostRanges = 4096
	var taken []rune
	for _, re := range alternatives {
		ranges, ok := firstRanges(re)
		if !ok || len(taken)+len(ranges) > mostRanges {
			return false
		}
		for mine := range slices.Chunk(ranges, 2) {
			for theirs := range slices.Chunk(taken, 2) {
				if mine[0] <= theirs[1] && theirs[0] <= mine[1] {
					return false
				}
			}
		}
		taken = append(taken, ranges...)
	}
	return true
}

// firstRanges returns the pairs of bounds of the characters that a match starts with, or false if they are not plain.
func firstRanges(re *syntax.Regexp) ([]rune, bool) {
	switch re.Op {
	case syntax.OpLiteral:
		return []rune{re.Rune[0], re.Rune[0]}, true
	case syntax.OpCharClass:
		return re.Rune, true
	case syntax.OpBeginText, syntax.OpEndText:
		return nil, true
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return firstRanges(re.Sub[0])
	case syntax.OpRepeat:
		ranges, ok := firstRanges(re.Sub[0])
		return ranges, ok && re.Min > 0
	default:
		return nil, false
	}
}

// flags returns DuckDB's options for the flags that are argument i of a call, if it has that many.
func (t *translation) flags(c call, i int, allowed string) expr {
	if len(c.args) <= i {
		return textLiteral("s")
	}
	value, ok := c.args[i].textValue()
	if !ok || strings.Trim(value, allowed) != "" {
		t.refuse(c.name+" with flags other than a literal of the letters "+allowed, useDuckDB)
	}
	return textLiteral("s" + value)
}

var patternFunctions = map[string]function{
	"regexp_like/2 regexp_like/3": {rewrite: func(t *translation, c call) expr {
		return build(boolean, "regexp_matches({1}, {2}, {3})", c.args[0], t.regexp(c.args[1]), t.flags(c, 2, "ic"))
	}},
	"regexp_count/2": {rewrite: func(t *translation, c call) expr {
		pattern := t.nonEmpty(c.name, c.args[1])
		return build(integer, "CAST(len(regexp_extract_all({1}, {2}, 0, 's')) AS INTEGER)", c.args[0], pattern)
	}},
	"regexp_replace/3 regexp_replace/4": {rewrite: replaceByPattern},
	"regexp_match/2 regexp_match/3":     {rewrite: matchGroups, repeats: true},
	"regexp_split_to_array/2":           {rewrite: splitByPattern},
}

// notePattern records the difference unless a pattern is a literal that reads the same in both dialects.
func (t *translation) notePattern(function string, pattern expr) {
	if value, ok := pattern.textValue(); !ok || strings.ContainsAny(value, `.\|?:`) {
		t.differs(function + " reads its pattern as RE2 does, where . matches no newline and \\w only ASCII")
	}
}

// nonEmpty is extracting for a function that finds every match. The two find empty matches in other places.
func (t *translation) nonEmpty(function string, pattern expr) expr {
	pattern, parsed := t.extracting(pattern)
	if parsed != nil {
		if empty, _ := regexp.MatchString(pattern.value, ""); empty {
			t.refuse(function+" of all matches of a pattern that matches empty text", "write + for *")
		}
	}
	return pattern
}

var replacementEscape = regexp.MustCompile(`(?s)\\.?`)

func replaceByPattern(t *translation, c call) expr {
	t.notePattern(c.name, c.args[1])
	flags := t.flags(c, 3, "gic")
	pattern, parsed := t.extracting(c.args[1])
	value, ok := c.args[2].textValue()
	if removes := ok && value == ""; strings.Contains(flags.value, "g") && !removes {
		pattern = t.nonEmpty(c.name, c.args[1])
	}
	if !ok {
		return build(text, "regexp_replace({1}, {2}, pg_dialect.replacement({3}), {4})", c.args[0], pattern, c.args[2], flags)
	}
	lastGroup := 0
	if parsed != nil {
		lastGroup = parsed.MaxCap()
	}
	replacement := replacementEscape.ReplaceAllStringFunc(value, func(escape string) string {
		group, _ := strconv.Atoi(escape[1:])
		if escape == `\\` || group > 0 && (parsed == nil || group <= lastGroup) {
			return escape
		}
		t.differs(`regexp_replace has \0 for the whole match, and not \&`)
		switch {
		case escape == `\&`:
			return `\0`
		case group > 0:
			return ""
		default:
			return `\` + escape
		}
	})
	return build(text, "regexp_replace({1}, {2}, {3}, {4})", c.args[0], pattern, textLiteral(replacement), flags)
}

func splitByPattern(t *translation, c call) expr {
	t.notePattern(c.name, c.args[1])
	return build(array, "regexp_split_to_array({1}, {2}, 's')", c.args[0], t.nonEmpty(c.name, c.args[1]))
}

// groups returns the text of each group of the first match, or of the whole match if the pattern has no groups.
// A group that took no part in the match is null.
func (t *translation) groups(e, pattern, flags expr) []expr {
	pattern, parsed := t.extracting(pattern)
	if parsed == nil {
		return []expr{t.refuse("taking groups by a pattern that is no literal", "call DuckDB's regexp_extract")}
	}
	var all []expr
	last := parsed.MaxCap()
	t.spend(last * (len(e.sql) + len(pattern.sql)))
	for group := min(1, last); group <= last; group++ {
		all = append(all, build(text, "regexp_extract_all({1}, {2}, "+strconv.Itoa(group)+", {3})[1]", e, pattern, flags))
	}
	return all
}

func (t *translation) firstMatch(e, pattern expr) expr {
	return t.groups(e, pattern, textLiteral("s"))[0]
}

func matchGroups(t *translation, c call) expr {
	flags := t.flags(c, 2, "ic")
	groups := expr{sql: join(t.groups(c.args[0], c.args[1], flags), ", ")}
	return build(array, "(CASE WHEN regexp_matches({1}, {2}, {3}) THEN [{4}] END)",
		c.args[0], t.regexp(c.args[1]), flags, groups)
}
