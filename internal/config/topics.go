package config

import (
	"fmt"
	"regexp"
	"strings"
)

// internal matches the topics that are not served by default: those with a
// leading underscore, and Kafka Connect's three under their usual names.
var internal = regexp.MustCompile(`^_|(^|[-_.])connect[-_.]((cluster|storage)[-_.])?(configs?|offsets?|status(es)?)$`)

// compileTopics makes the pattern match whole names, as it would in a Kafka
// consumer, unless it has anchors of its own.
func (c *Config) compileTopics() error {
	pattern := strings.TrimSpace(c.Topics)
	if _, err := regexp.Compile(pattern); err != nil {
		return fmt.Errorf("--topics is not a regular expression, such as 'shop\\..*': %w", err)
	}
	if !strings.HasPrefix(pattern, "^") && !strings.HasSuffix(pattern, "$") {
		pattern = "^(?:" + pattern + ")$"
	}
	if c.Topics != "" {
		const impossibleTopic = " "
		c.topics = regexp.MustCompile(pattern)
		c.anyTopic = c.topics.MatchString(impossibleTopic)
	}
	return nil
}

// Serves reports whether the topic is to be a table. A pattern as broad as .*
// or [^.]+ does not ask for the internal ones.
func (c *Config) Serves(topic string) bool {
	if (c.topics == nil || c.anyTopic) && internal.MatchString(topic) {
		return false
	}
	return c.topics == nil || c.topics.MatchString(topic)
}
