package dialect

import "strings"

var arrayFunctions = map[string]function{
	"array_append/2 array_prepend/2": {kind: array},
	"array_cat/2": {
		kind: array, template: "pg_dialect.join_arrays({1}, {2})", differs: "of two nulls is not null",
	},
	"array_position/2": {kind: integer},
	"array_remove/2":   {kind: array, template: "pg_dialect.without({1}, {2})"},
	"cardinality/1":    {kind: integer, template: "CAST(len(pg_dialect.flat({1})) AS INTEGER)"},
	"array_length/2 array_upper/2": {
		kind: integer, template: "CAST(nullif(array_length({1}, {2}), 0) AS INTEGER)",
		differs: "of an empty array is 0, and not null",
	},
	"array_lower/2": {kind: integer, template: "(CASE WHEN array_length({1}, {2}) > 0 THEN 1 END)"},
	"array_to_string/2": {
		kind: text, template: "pg_dialect.array_text({1}, {2}, NULL)",
		differs: "writes floats and booleans in DuckDB's format",
	},
	"array_to_string/3": {kind: text, template: "pg_dialect.array_text({1}, {2}, {3})"},
	"string_to_array/2": {
		kind: array, template: "pg_dialect.split({1}, {2})",
		differs: "gives an element for empty text, and splits at an empty separator",
	},
	"generate_subscripts/2": {kind: integer, template: "CAST(generate_subscripts({1}, {2}) AS INTEGER)"},
}

// setFunctions holds the set-returning functions other than generate_series. Each gives its rows as a list.
var setFunctions = map[string]function{
	"unnest/1": {rewrite: func(t *translation, c call) expr {
		if parts := c.args[0].parts; len(parts) > 0 && parts[0].kind == array {
			t.differs("unnest opens only the first dimension of an array")
		}
		return build(array, "pg_dialect.flat({1})", c.args...)
	}},
	"string_to_table/2":          {template: "pg_dialect.split({1}, {2})"},
	"regexp_split_to_table/2":    {rewrite: splitByPattern},
	"json_array_elements/1":      {template: "json_extract(pg_dialect.json_of('ARRAY', {1}), '$[*]')"},
	"json_array_elements_text/1": {template: "json_extract_string(pg_dialect.json_of('ARRAY', {1}), '$[*]')"},
	"json_object_keys/1":         {template: "json_keys(pg_dialect.json_of('OBJECT', {1}))"},
}

var jsonFunctions = map[string]function{
	// PostgreSQL's takes one or two arrays. DuckDB's takes keys and values, and package pgcatalog calls it.
	"json_object/*": {rewrite: func(t *translation, c call) expr {
		if len(c.args) == 1 || len(c.args) == 2 && (c.args[0].kind == array || strings.HasPrefix(c.args[0].value, "{")) {
			return t.refuse("json_object of arrays", "use json_build_object")
		}
		return expr{sql: c.as("json_object", c.args...), kind: json}
	}},
	"to_json/1 row_to_json/1 array_to_json/1": {
		kind: json, template: "pg_dialect.json({1})", differs: "writes times and bytea in DuckDB's format",
	},
	"json_build_object/* json_build_array/*": {rewrite: func(_ *translation, c call) expr {
		isObject := strings.HasSuffix(c.name, "object")
		for i, arg := range c.args {
			switch {
			case isObject && i%2 == 0:
				c.args[i] = build(text, "CAST({1} AS VARCHAR)", arg)
			case arg.kind != null && arg.kind != param:
				c.args[i] = build(json, "pg_dialect.json({1})", arg)
			}
		}
		return expr{sql: c.as("json_"+c.name[strings.LastIndexByte(c.name, '_')+1:], c.args...), kind: json}
	}},
	"json_extract_path/* json_extract_path_text/*": {rewrite: func(t *translation, c call) expr {
		t.differs(c.name + " reads a key as a path")
		if len(c.args) == 0 {
			return t.jsonPath(expr{}, nil, false)
		}
		return t.jsonPath(c.args[0], c.args[1:], strings.HasSuffix(c.name, "text"))
	}},
	"json_array_length/1": {
		kind: integer, template: "CAST(json_array_length(pg_dialect.json_of('ARRAY', {1})) AS INTEGER)",
		differs: "gives 0 for what is no array, and no error",
	},
	"json_typeof/1": {kind: text, template: "(CASE json_type({1}) WHEN 'VARCHAR' THEN 'string' " +
		"WHEN 'BIGINT' THEN 'number' WHEN 'UBIGINT' THEN 'number' " +
		"WHEN 'DOUBLE' THEN 'number' ELSE lower(json_type({1})) END)"},
}

// containment applies @>, <@ or && to arrays.
func (t *translation) containment(a expr, op string, b expr) expr {
	if a.kind == json || b.kind == json {
		return t.refuse(op+" of JSON", "compare fields with ->>")
	}
	operand := func(e, other expr) expr {
		if e.kind != untyped {
			return e
		}
		if strings.Contains(e.value, `":`) || strings.HasPrefix(e.value, "[") {
			return t.refuse(op+" of JSON", "compare fields with ->>")
		}
		list := t.arrayLiteral(e.value)
		if len(list.parts) > 0 && numberPattern.MatchString(strings.TrimPrefix(list.parts[0].value, "-")) {
			return build(array, "cast_to_type({1}, {2})", list, other)
		}
		return list
	}
	e := build(boolean, "({1} "+op+" {2})", operand(a, b), operand(b, a))
	contained := map[string]expr{"@>": b, "<@": a, "&&": {isLiteral: true}}[op]
	hasNoNull := contained.isLiteral && !strings.Contains(strings.ToUpper(contained.value), "NULL")
	if contained.isParam || hasNoNull || listsValues(contained) {
		return e
	}
	t.differs(op + " ignores null elements")
	return build(boolean, "({1} AND coalesce(list_count({2}) = len({2}) OR {1} IS NULL, true))", e, operand(contained, a))
}

// listsValues reports whether an array is written with elements that are literals or parameters.
func listsValues(e expr) bool {
	for _, part := range e.parts {
		if !part.isLiteral && !part.isParam {
			return false
		}
	}
	return len(e.parts) > 0
}

// jsonField applies -> or ->>. DuckDB reads some keys as paths.
func (t *translation) jsonField(document, key expr, asText bool) expr {
	name, ok := key.textValue()
	if ok && (name == "" || strings.ContainsAny(name[:1], "$/*") || strings.Contains(name, `"`)) {
		t.differs("-> and ->> read a key that starts with $ or / as a path")
		return t.jsonPath(document, []expr{key}, asText)
	}
	if asText {
		return build(text, "({1} ->> {2})", document, key)
	}
	return build(json, "json_extract({1}, {2})", document, key)
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// jsonPath follows keys into a document.
func (t *translation) jsonPath(document expr, keys []expr, asText bool) expr {
	if len(keys) == 0 {
		return t.refuse("a JSON path that is empty or no literal", "use -> for each key")
	}
	var pointer strings.Builder
	for _, key := range keys {
		name, ok := key.textValue()
		if !ok || strings.HasPrefix(name, "-") {
			return t.refuse("a JSON path whose keys are negative or no literals", "use -> for each key")
		}
		pointer.WriteString("/" + pointerEscapes.Replace(name))
	}
	if asText {
		return build(text, "json_extract_string({1}, {2})", document, textLiteral(pointer.String()))
	}
	return build(json, "json_extract({1}, {2})", document, textLiteral(pointer.String()))
}
