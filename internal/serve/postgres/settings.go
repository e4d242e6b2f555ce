package postgres

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/table"
)

// These bound the settings of an application's own.
const maxCustomSettings, maxCustomBytes = 64, 1024

// readOnlySetting is the session's access mode. A transaction's own mode is a local change of it.
const readOnlySetting = "default_transaction_read_only"

// settings are those that a session can change. Drivers set many others, which are accepted and have no effect.
// A change makes a copy, so that a transaction can keep the earlier ones.
type settings struct {
	namespace     table.Namespace
	timeout       time.Duration
	application   string
	dialect       dialect.Dialect
	staleness     time.Duration
	noResultCache bool
	messageLevel  string // one of messageLevels
	// isReadOnly is set if the client has asked for that. It refuses the statements that change views.
	isReadOnly bool
	// custom holds the settings of an application's own, whose names have a dot.
	custom map[string]string

	info *pgcatalog.SessionInfo // once it has been needed
}

// change is what SET, RESET or set_config asks for.
type change struct {
	name, value string
	// isReset asks for the initial value. So does an empty value, except for a setting of an application's own.
	isReset bool
	// isLocal makes it last only until the transaction ends.
	isLocal bool
}

// reportedSettings are those that a client is told of when it connects. They never change.
var reportedSettings = []string{
	"DateStyle", "IntervalStyle", "TimeZone", "client_encoding", "integer_datetimes", "is_superuser",
	"server_encoding", "server_version", "standard_conforming_strings",
}

// In a connection's options, a backslash makes the next character part of the value, even a space.
var (
	option       = regexp.MustCompile(`(?s)(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)+)`)
	optionEscape = regexp.MustCompile(`(?s)\\(.)`)
)

// initialSettings takes the settings that came with the connection.
func initialSettings(given map[string]string, d dialect.Dialect) (s *settings, err error) {
	for _, m := range option.FindAllStringSubmatch(given["options"], -1) {
		given[strings.ReplaceAll(m[1], "-", "_")] = optionEscape.ReplaceAllString(m[2], "$1")
	}
	defaults := &settings{dialect: d, messageLevel: "notice"}
	s = defaults
	for name, value := range given {
		if name = strings.ToLower(name); name == "all" || strings.HasPrefix(name, "_pq_.") {
			continue
		}
		if s, err = s.with(change{name: name, value: value}, defaults); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// with returns a copy in which one setting is changed.
func (s *settings) with(c change, initial *settings) (*settings, error) {
	if c.name == "all" {
		return initial, nil
	}
	changed := *s
	changed.info = nil
	return &changed, changed.assign(c, initial)
}

func (s *settings) assign(c change, initial *settings) error {
	value := c.value
	switch c.name {
	case "application_name":
		value = strings.ToValidUTF8(value[:min(len(value), maxCustomBytes)], "")
		s.application = cmp.Or(strings.Clone(value), initial.application)
	case "client_min_messages":
		level, ok := parseMessageLevel(cmp.Or(value, initial.messageLevel))
		if !ok {
			return query.Errorf(query.BadValue, "client_min_messages takes a level such as notice, warning or error")
		}
		s.messageLevel = level
	case "search_path":
		return s.assignPath(value, initial.namespace)
	case "statement_timeout":
		timeout, ok := parseTime(cmp.Or(value, initial.timeout.String()))
		if !ok {
			return query.Errorf(query.BadValue, "statement_timeout takes milliseconds, or a time such as '5s'")
		}
		s.timeout = timeout
	case "max_staleness":
		staleness, ok := parseTime(cmp.Or(value, initial.staleness.String()))
		if !ok || staleness < 0 || staleness > query.LongestStaleness {
			return query.Errorf(query.BadValue, "max_staleness takes milliseconds, or a time such as '250ms', up to an hour")
		}
		s.staleness = staleness
	case "sql_dialect":
		chosen, err := dialect.Parse(value)
		if err != nil {
			return query.Errorf(query.BadValue, "%v", err)
		}
		s.dialect = cmp.Or(chosen, initial.dialect)
	case "result_cache":
		isOn, ok := parseBool(value)
		if !ok && value != "" {
			return query.Errorf(query.BadValue, "result_cache is on or off")
		}
		s.noResultCache = ok && !isOn || !ok && initial.noResultCache
	case readOnlySetting:
		isOn, ok := parseBool(value)
		s.isReadOnly = isOn || !ok && initial.isReadOnly
	default:
		if c.isReset {
			value = initial.custom[c.name]
		}
		if strings.Contains(c.name, ".") {
			return s.assignCustom(c.name, value)
		}
	}
	return nil
}

func (s *settings) assignCustom(name, value string) error {
	custom := map[string]string{}
	maps.Copy(custom, s.custom)
	custom[strings.Clone(name)] = strings.Clone(value) // either may be part of a long query
	if len(custom) > maxCustomSettings || len(name)+len(value) > maxCustomBytes {
		return query.Errorf(query.OverLimit, "a session has at most %d settings of its own, of %d bytes each",
			maxCustomSettings, maxCustomBytes)
	}
	s.custom = custom
	return nil
}

// assignPath takes the first namespace on the path. Tools put public and others there unasked.
func (s *settings) assignPath(path string, otherwise table.Namespace) error {
	for name := range strings.SplitSeq(path, ",") {
		name = strings.ToLower(strings.Trim(name, `" `))
		if namespace, ok := table.ParseNamespace(name); ok {
			s.namespace = namespace
			return nil
		} else if !slices.Contains([]string{"", "public", "$user", "pg_catalog"}, name) {
			return query.Errorf(query.BadValue, "there is no schema %.80q: they are live, log, deleted and rejected", name)
		}
	}
	s.namespace = otherwise
	return nil
}

// parseTime reads a number of milliseconds, or a number with a unit.
func parseTime(text string) (time.Duration, bool) {
	text = strings.NewReplacer(" ", "", "min", "m").Replace(strings.ToLower(text))
	if _, err := strconv.Atoi(text); err == nil {
		text += "ms"
	}
	parsed, err := time.ParseDuration(text)
	return parsed, err == nil
}

func parseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "on", "true", "t", "yes", "1":
		return true, true
	case "off", "false", "f", "no", "0":
		return false, true
	default:
		return false, false
	}
}

// values returns the settings as SHOW gives them.
func (s *settings) values() map[string]string {
	all := map[string]string{
		"search_path": s.namespace.String(), "statement_timeout": s.timeout.String(), "application_name": s.application,
		"sql_dialect": string(s.dialect), "max_staleness": s.staleness.String(), "result_cache": "on",
		"client_min_messages": s.messageLevel,
	}
	if s.noResultCache {
		all["result_cache"] = "off"
	}
	maps.Copy(all, s.custom)
	return all
}

func (s *settings) show(name string) (string, error) {
	if value, ok := pgcatalog.FixedSetting(name); ok {
		return value, nil
	}
	if value, ok := s.values()[name]; ok {
		return value, nil
	}
	return "", query.Errorf(noSetting, "unrecognized configuration parameter %.80q", name)
}

// sessionInfo returns what a query can learn of the session.
func (s *settings) sessionInfo(processID uint32) *pgcatalog.SessionInfo {
	if s.info == nil {
		s.info = pgcatalog.NewSessionInfo(processID, s.values())
	}
	return s.info
}
