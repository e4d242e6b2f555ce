// Package config parses and checks the gateway's settings, and converts them to
// the options of other packages. It opens nothing: package gateway does that.
//
// Each field is a flag, a FRAZIL_ variable and a key of the file at once. docs/settings.md lists them.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/goccy/go-yaml/ast"

	"github.com/frazil-io/frazil/internal/system/memory"
)

// Config is the settings of one gateway.
type Config struct {
	Topics    string `yaml:"topics" placeholder:"REGEX" help:"Serve the topics that match this regular expression. The default is all but internal topics."`
	Data      string `yaml:"data" default:"frazil-data" placeholder:"DIR" help:"Store the tables in this directory (${default})."`
	Listen    string `yaml:"listen" default:"127.0.0.1:8181" help:"Serve the Iceberg catalog, the S3 endpoint, the API and the console at this address."`
	Advertise string `yaml:"advertise" placeholder:"URL" help:"Tell engines to fetch a table's files from this URL, as behind a proxy. The default is the address that the request came to."`

	RedisListen  string `yaml:"redis_listen" placeholder:"ADDR" help:"Serve lookups over the Redis protocol at this address."`
	FlightListen string `yaml:"flight_listen" placeholder:"ADDR" help:"Serve change streams over Arrow Flight at this address."`

	MemoryLimit Size `yaml:"memory_limit" default:"2GiB" help:"Limit the memory of all buffers, caches and key indexes together. It does not limit the number of keys."`
	LogFormat   Word `yaml:"log_format" default:"text" help:"Write the log as text or json."`
	LogLevel    Word `yaml:"log_level" default:"info" help:"Log messages of this level and above: debug, info, warn or error."`

	Access   `yaml:",inline" group:"Access"`
	Lake     `yaml:",inline" group:"Lake"`
	Cluster  `yaml:",inline" group:"Cluster"`
	SQL      `yaml:",inline" group:"SQL"`
	Kafka    `yaml:",inline" group:"Kafka"`
	Registry `yaml:",inline" group:"Schema registry"`
	Defaults `yaml:",inline" group:"Defaults for every table"`

	// Tables maps patterns to the settings of the tables that they match.
	Tables ast.Node `yaml:"tables" kong:"-"`
	// Views maps names to the queries and the settings of materialized views.
	Views ast.Node `yaml:"views" kong:"-"`

	topics   *regexp.Regexp // nil for the default
	anyTopic bool           // topics matches any name, which does not count as asking for internal topics
	rules    []rule
	views    map[string]fileView
	// fileDigests holds a hash of each file that a rule names, by its path.
	fileDigests map[string]string
	// presentName is set by ForTable.
	presentName string
}

// Check returns the first mistake in the settings, once they have all been given.
// It must be called before they are used.
func (c *Config) Check() error {
	for _, check := range []func() error{
		c.Kafka.check, c.Access.check, c.Lake.check, c.checkCluster, c.checkListen, c.checkSQL, c.checkAdvertise,
		c.checkLog, c.checkMemory, c.compileTopics, c.Defaults.check, c.compileRules, c.compileViews, c.digestFiles,
	} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkListen() error {
	return cmp.Or(
		c.checkAddress("--listen", cmp.Or(c.Listen, ":0")), // an empty one listens on every interface
		c.checkAddress("--redis-listen", c.RedisListen),
		c.checkAddress("--flight-listen", c.FlightListen))
}

// checkAddress checks an address to listen on. An empty one means that the protocol is off.
func (c *Config) checkAddress(flag, listen string) error {
	address, err := net.ResolveTCPAddr("tcp", listen)
	switch {
	case listen == "":
	case err != nil:
		return fmt.Errorf("%s: %w: give HOST:PORT, such as 127.0.0.1:8181", flag, err)
	case !address.IP.IsLoopback() && c.Auth == nil && !c.Insecure:
		return fmt.Errorf("%s %s would let anyone on the network read every table: "+
			"listen on 127.0.0.1, set auth in the config file, or add --insecure", flag, listen)
	}
	return nil
}

func (c *Config) checkAdvertise() error {
	c.Advertise = strings.TrimRight(c.Advertise, "/")
	if c.Advertise == "" {
		return nil
	}
	if u, err := url.Parse(c.Advertise); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("--advertise must be a URL, such as http://frazil.example:8181")
	}
	return nil
}

func (c *Config) checkLog() error {
	return errors.Join(
		oneOf("log_format", c.LogFormat, "text", "json"),
		oneOf("log_level", c.LogLevel, "debug", "info", "warn", "error"))
}

// Level returns log_level. Check must have passed.
func (c *Config) Level() (level slog.Level) {
	_ = level.UnmarshalText([]byte(c.LogLevel))
	return level
}

func (c *Config) checkMemory() error {
	if c.MemoryLimit < memory.MinLimit {
		return fmt.Errorf("memory_limit must be at least %s", humanize.IBytes(memory.MinLimit))
	}
	return nil
}

func oneOf(setting string, value Word, choices ...string) error {
	if !slices.Contains(choices, string(value)) {
		return fmt.Errorf("%s is %q: choose one of %s", setting, value, strings.Join(choices, ", "))
	}
	return nil
}
