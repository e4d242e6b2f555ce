package postgres

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/table"
)

// settings are those that a session can change. Drivers set many others, which
// are accepted and have no effect.
type settings struct {
	namespace     table.Namespace
	timeout       time.Duration
	application   string
	dialect       dialect.Dialect
	staleness     time.Duration
	noResultCache bool
}

// fixedSettings are the settings that clients are told of, and that never change.
var fixedSettings = map[string]string{
	"server_version": pgcatalog.Version, "server_encoding": "UTF8", "client_encoding": "UTF8", "DateStyle": "ISO, MDY",
	"IntervalStyle": "postgres", "TimeZone": "UTC", "integer_datetimes": "on",
	"standard_conforming_strings": "on", "is_superuser": "off",
}

func (c *session) reportSettings() {
	for _, name := range slices.Sorted(maps.Keys(fixedSettings)) {
		c.wire.Send(&pgproto3.ParameterStatus{Name: name, Value: fixedSettings[name]})
	}
}

var option = regexp.MustCompile(`(?:-c\s*|--)([\w-]+)=(\S+)`)

// configure takes the settings that came with the connection.
func (c *session) configure(given map[string]string) error {
	for _, m := range option.FindAllStringSubmatch(given["options"], -1) {
		given[strings.ReplaceAll(m[1], "-", "_")] = m[2]
	}
	c.settings.dialect = c.engine.Dialect()
	for _, name := range []string{
		"search_path", "statement_timeout", "application_name", "sql_dialect", "max_staleness", "result_cache",
	} {
		if value := given[name]; value != "" {
			if err := c.settings.assign(name, strings.Split(value, ","), c.initial); err != nil {
				return err
			}
		}
	}
	c.initial = c.settings
	c.persistent = c.settings
	return nil
}

// settingName reads the name that SHOW or RESET is given.
func settingName(l token.List) string {
	switch {
	case l.Has(0, "time", "zone"):
		return "timezone"
	case l.Has(0, "transaction", "isolation"):
		return "transaction_isolation"
	case l.Has(0, "schema"):
		return "search_path"
	case len(l) == 0:
		return ""
	default:
		return strings.ToLower(l[0].Value())
	}
}

// set reads what follows SET.
func (c *session) set(l token.List) error {
	local := l.Has(0, "local")
	if local || l.Has(0, "session") {
		l = l[1:]
	}
	var values []string
	for i, t := range l {
		if i > 0 && !slices.Contains([]string{"=", "to", ",", "zone", "default"}, strings.ToLower(t.Text)) {
			values = append(values, t.Value())
		}
	}
	return c.change(settingName(l), values, local)
}

// change sets a setting, and with local only until the transaction ends.
func (c *session) change(name string, values []string, local bool) error {
	isUTC := slices.Contains([]string{"", "UTC", "GMT", "ETC/UTC", "0"}, strings.ToUpper(strings.Join(values, "")))
	if name == "timezone" && !isUTC {
		c.warn("the time zone stays UTC: convert with AT TIME ZONE")
	}
	if err := c.settings.assign(name, values, c.initial); err != nil || local {
		return err
	}
	return c.persistent.assign(name, values, c.initial)
}

// assign gives a setting its first value again if there are no values.
func (s *settings) assign(name string, values []string, initial settings) error {
	value := strings.Join(values, "")
	switch name {
	case "all":
		*s = initial
	case "application_name":
		s.application = cmp.Or(value, initial.application)
	case "search_path":
		return s.assignPath(values, initial.namespace)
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
		switch strings.ToLower(value) {
		case "":
			s.noResultCache = initial.noResultCache
		case "on", "true", "yes", "1":
			s.noResultCache = false
		case "off", "false", "no", "0":
			s.noResultCache = true
		default:
			return query.Errorf(query.BadValue, "result_cache is on or off")
		}
	}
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

// assignPath takes the first namespace on the path. Tools put public and others there unasked.
func (s *settings) assignPath(path []string, otherwise table.Namespace) error {
	for _, name := range strings.Split(strings.Join(path, ","), ",") {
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

func (c *session) show(name string) (string, error) {
	all := map[string]string{
		"search_path": c.settings.namespace.String(), "statement_timeout": c.settings.timeout.String(),
		"application_name": c.settings.application,
		"sql_dialect":      string(c.settings.dialect), "max_staleness": c.settings.staleness.String(), "result_cache": "on",
		"transaction_isolation": "read committed", "default_transaction_isolation": "read committed",
		"transaction_read_only": "on",
		"server_version_num":    "150000", "max_identifier_length": "255", "lc_collate": "C",
	}
	if c.settings.noResultCache {
		all["result_cache"] = "off"
	}
	for name, value := range fixedSettings {
		all[strings.ToLower(name)] = value
	}
	value, ok := all[name]
	if !ok {
		return "", query.Errorf(noSetting, "unrecognized configuration parameter %.80q", name)
	}
	return value, nil
}
