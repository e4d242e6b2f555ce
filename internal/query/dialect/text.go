package dialect

import "strings"

var textFunctions = map[string]function{
	"lower/1 upper/1 left/2 right/2 replace/3 translate/3 repeat/2 md5/1 lpad/3 rpad/3 ltrim/2 rtrim/2": {kind: text},
	"starts_with/2": {kind: boolean},
	"ascii/1":       {kind: integer},
	"length/1 char_length/1 character_length/1": {kind: integer, template: "pg_dialect.length({1})"},
	"octet_length/1":      {kind: integer, template: "pg_dialect.bytes({1})"},
	"bit_length/1":        {kind: integer, template: "(pg_dialect.bytes({1}) * 8)"},
	"strpos/2 position/2": {kind: integer, template: "CAST(strpos({1}, {2}) AS INTEGER)"},
	"chr/1": {
		kind: text, template: "pg_dialect.checked({1} = 0, '54000: null character not permitted', chr({1}))",
	},
	"btrim/1": {kind: text, template: "trim({1}, ' ')"},
	"btrim/2": {kind: text, template: "trim({1}, {2})"},
	"ltrim/1": {kind: text, template: "ltrim({1}, ' ')"},
	"rtrim/1": {kind: text, template: "rtrim({1}, ' ')"},
	"lpad/2":  {kind: text, template: "lpad({1}, {2}, ' ')"},
	"rpad/2":  {kind: text, template: "rpad({1}, {2}, ' ')"},
	"reverse/1": {
		kind: text, template: "pg_dialect.joined(list_reverse(string_split({1}, '')))",
		differs: "keeps accents with their letters",
	},
	"initcap/1":            {kind: text, template: "pg_dialect.initcap({1})"},
	"to_hex/1":             {kind: text, template: "pg_dialect.hex({1})", differs: "gives capital letters"},
	"sha256/1":             {kind: bytea, template: "unhex(sha256({1}))", differs: "gives text"},
	"pg_size_pretty/1":     {kind: text, template: "pg_dialect.size_text({1})", differs: "has other units"},
	"encode/2":             {rewrite: encode},
	"concat/* concat_ws/*": {rewrite: concat},
	"substring/2 substring/3 substr/2 substr/3": {rewrite: substring},
	"overlay/3": {kind: text, template: "(pg_dialect.part({1}, 1, {3} - 1) || {2} || substr({1}, {3} + length({2})))"},
	"overlay/4": {
		kind: text, template: "(pg_dialect.part({1}, 1, {3} - 1) || {2} || substr({1}, greatest({3} + {4}, 1)))",
	},
	"split_part/3": {rewrite: func(t *translation, c call) expr {
		if separator, _ := c.args[1].textValue(); separator != "" && c.args[2].isNonzeroLiteral() {
			return build(text, "split_part({1}, {2}, {3})", c.args...)
		}
		t.differs("split_part splits at an empty separator, and accepts field 0")
		return build(text, "pg_dialect.split_part({1}, {2}, {3})", c.args...)
	}},
}

func substring(t *translation, c call) expr {
	switch start := c.args[1]; {
	case start.kind.isText() && c.name == "substring" && len(c.args) == 2:
		return t.firstMatch(c.args[0], start)
	case start.kind.isText() && c.name == "substring":
		return t.refuse("substring with a pattern of SIMILAR TO",
			"give a regular expression, as in substring(s FROM 'a(.*)')")
	case start.isAtLeast(1) && (len(c.args) == 2 || c.args[2].isAtLeast(0)):
		return expr{sql: c.as("substr", c.args...), kind: text}
	}
	t.differs(c.name + " counts a negative start from the end, and accepts a negative length")
	if len(c.args) == 2 {
		return build(text, "substr({1}, pg_dialect.subscript({2}))", c.args...)
	}
	return build(text, "pg_dialect.part({1}, {2}, {3})", c.args...)
}

func concat(t *translation, c call) expr {
	for i, arg := range c.args {
		if arg.kind.isText() || arg.kind.isInteger() || arg.kind == null || arg.kind == param {
			continue
		}
		if arg.kind == boolean {
			t.differs(c.name + " writes a boolean as true or false, and not as t or f")
		}
		if !arg.isColumn { // which is nearly always text
			t.noteText(arg)
		}
		c.args[i] = build(text, "pg_dialect.output({1})", arg)
	}
	return expr{sql: c.as(c.name, c.args...), kind: text}
}

func encode(t *translation, c call) expr {
	switch format, _ := c.args[1].textValue(); strings.ToLower(format) {
	case "hex":
		return build(text, "lower(hex(CAST({1} AS BLOB)))", c.args...)
	case "base64":
		fullLine := textLiteral("([^=]{76})") // which PostgreSQL ends with a newline
		return build(text, `regexp_replace(to_base64({1}), {2}, '\1' || chr(10), 'g')`, c.args[0], fullLine)
	default:
		return t.refuse("this format of encode", "give 'hex' or 'base64'")
	}
}
