// Package config parses and checks the gateway's settings, and converts them to
// the options of other packages. It opens nothing: package gateway does that.
//
// Each field is a flag, a FRAZIL_ variable and a key of the file at once. docs/settings.md lists them.
package config

import (
	"cmp"
	"errors"
	"fmt"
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
	Topics    string `yaml:"topics" placeholder:"REGEX" help:"Topics to serve. The default is all but internal ones."`
	Data      string `yaml:"data" default:"frazil-data" placeholder:"DIR" help:"Directory that holds the tables (${default})."`
	Listen    string `yaml:"listen" default:"127.0.0.1:8181" help:"Address of the catalog, the S3 endpoint and the API."`
	Advertise string `yaml:"advertise" placeholder:"URL" help:"Address at which engines reach the gateway, if not the one that they ask."`

	RedisListen  string `yaml:"redis_listen" placeholder:"ADDR" help:"Address of the Redis protocol, for lookups."`
	FlightListen string `yaml:"flight_listen" placeholder:"ADDR" help:"Address of Arrow Flight, for change streams."`

	MemoryLimit Size `yaml:"memory_limit" default:"2GiB" help:"Memory for all buffers, caches and indexes. An index that outgrows it moves to a file."`
	LogFormat   Word `yaml:"log_format" default:"text" help:"text or json."`
	LogLevel    Word `yaml:"log_level" default:"info" help:"debug, info, warn or error."`

	Access   `yaml:",inline" group:"Access"`
	Lake     `yaml:",inline" group:"Lake"`
	Cluster  `yaml:",inline" group:"Cluster"`
	SQL      `yaml:",inline" group:"SQL"`
	Kafka    `yaml:",inline" group:"Kafka"`
	Registry `yaml:",inline" group:"Schema registry"`
	Defaults `yaml:",inline" group:"Defaults for every table"`

	// Tables maps patterns to the settings of the tables that they match.
	Tables ast.Node `yaml:"tables" kong:"-"`

	topics   *regexp.Regexp // nil for the default
	anyTopic bool           // topics is too broad to be asking for the internal ones
	rules    []rule
}

// Check finds the mistakes in complete settings, and makes them ready for use.
func (c *Config) Check() error {
	for _, check := range []func() error{
		c.Kafka.check, c.Access.check, c.Lake.check, c.checkCluster, c.checkListen, c.checkSQL, c.checkAdvertise,
		c.checkLog, c.checkMemory, c.compileTopics, c.Defaults.check, c.compileRules,
	} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkListen() error {
	return cmp.Or(
		c.checkAddress("--listen", cmp.Or(c.Listen, ":0")), // to Listen, that is what an empty one means
		c.checkAddress("--redis-listen", c.RedisListen),
		c.checkAddress("--flight-listen", c.FlightListen))
}

// checkAddress checks an address to listen on. An empty one is off.
func (c *Config) checkAddress(flag, listen string) error {
	address, err := net.ResolveTCPAddr("tcp", listen)
	switch {
	case listen == "":
	case err != nil:
		return fmt.Errorf("%s: %w: give HOST:PORT, such as 127.0.0.1:8181", flag, err)
	case !address.IP.IsLoopback() && c.Auth == nil && !c.Insecure:
		return fmt.Errorf("%s %s would let anyone on the network read every table: listen on 127.0.0.1, set auth in the config file, or add --insecure", flag, listen)
	}
	return nil
}

func (c *Config) checkAdvertise() error {
	c.Advertise = strings.TrimRight(c.Advertise, "/")
	if u, err := url.Parse(c.Advertise); c.Advertise != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("--advertise must be a URL, such as http://frazil.example:8181")
	}
	return nil
}

func (c *Config) checkLog() error {
	return errors.Join(oneOf("log_format", c.LogFormat, "text", "json"), oneOf("log_level", c.LogLevel, "debug", "info", "warn", "error"))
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
