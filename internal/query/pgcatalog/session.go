package pgcatalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// fixedSettings are the settings of PostgreSQL that tools ask for, and that have one value here.
var fixedSettings = map[string]string{
	"server_version": Version, "server_version_num": "150000", "server_encoding": "UTF8", "client_encoding": "UTF8",
	"datestyle": "ISO, MDY", "intervalstyle": "postgres", "timezone": "UTC", "integer_datetimes": "on",
	"standard_conforming_strings": "on", "bytea_output": "hex", "extra_float_digits": "1",
	"lc_collate": "C", "lc_ctype": "C", "max_identifier_length": "255", "max_index_keys": "32",
	"transaction_isolation": "read committed", "default_transaction_isolation": "read committed",
	"transaction_read_only": "on", "default_transaction_read_only": "on",
	"transaction_deferrable": "off", "default_transaction_deferrable": "off",
	"is_superuser": "off", "in_hot_standby": "off", "jit": "off", "default_table_access_method": "heap",
	"lock_timeout": "0", "idle_in_transaction_session_timeout": "0",
}

// FixedSetting returns the value of a setting that no session can change. The name is in lower case.
func FixedSetting(name string) (value string, ok bool) {
	value, ok = fixedSettings[name]
	return value, ok
}

// FixedSettings returns a copy of all such settings.
func FixedSettings() map[string]string { return maps.Clone(fixedSettings) }

func fixedSettingsJSON() string {
	text, _ := json.Marshal(fixedSettings) // strings always encode
	return string(text)
}

// SessionInfo is what the catalog's functions tell of a client's session. It is immutable.
type SessionInfo struct {
	sql string // a constant with its JSON
}

// NewSessionInfo describes a session. Its settings are those that it can change, by their names in lower case.
func NewSessionInfo(processID uint32, settings map[string]string) *SessionInfo {
	text, _ := json.Marshal(struct { // strings and numbers always encode
		ProcessID uint32            `json:"pid"`
		Settings  map[string]string `json:"settings"`
	}{processID, settings})
	return &SessionInfo{sql: token.QuoteText(string(text))}
}

// Session returns the statement that runs before each query. info is nil for a query that has no session.
func Session(caller auth.Caller, namespace table.Namespace, info *SessionInfo) worker.Statement {
	session := "'{}'"
	if info != nil {
		session = info.sql
	}
	path := Database + "." + namespace.String() + "," + Database + "." + catalogSchema
	variable := "[" + token.QuoteText(cmp.Or(caller.Name(), Database)) + ", " + session + "]"
	return worker.Statement{SQL: "SET search_path = '" + path + "'; SET VARIABLE session = " + variable}
}

// isSetting reports whether SHOW could know the name. current_setting leaves any other name to DuckDB.
func isSetting(name string) bool {
	switch name = strings.ToLower(name); name {
	case "search_path", "statement_timeout", "application_name", "sql_dialect", "max_staleness", "result_cache",
		"client_min_messages":
		return true
	default:
		return fixedSettings[name] != "" || strings.Contains(name, ".")
	}
}
