package postgres

import (
	"slices"
	"strings"

	"golang.org/x/time/rate"
)

// A query's remarks come with each run of it, so an application that repeats one would fill its log.
const remarkBurst, remarksPerSecond = 1000, 1

func newRemarkLimit() *rate.Limiter { return rate.NewLimiter(remarksPerSecond, remarkBurst) }

// messageLevels are the values of client_min_messages, from the least severe.
var messageLevels = []string{
	"debug5", "debug4", "debug3", "debug2", "debug", "debug1", "log", "info",
	"notice", "warning", "error", "fatal", "panic",
}

func parseMessageLevel(text string) (level string, ok bool) {
	at := slices.Index(messageLevels, strings.ToLower(text))
	if at < 0 {
		return "", false
	}
	return messageLevels[at], true
}

// wants reports whether the session's client_min_messages lets messages of the level through.
func (c *session) wants(level string) bool {
	return slices.Index(messageLevels, level) >= slices.Index(messageLevels, c.transaction.current.messageLevel)
}

// remark sends a remark on a query as a notice, unless the session has had too many.
func (c *session) remark(message string) {
	if c.wants("notice") && c.remarks.Allow() {
		c.link.notify(message)
	}
}

func (c *session) warn(message string) {
	if c.wants("warning") {
		c.link.warn(message)
	}
}
