package gateway

import (
	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/kafkafeed"
)

// newFeed returns the feed of a topic's table.
func newFeed(
	topics *kafkafeed.Topics, topic string, into feed.Table, _ *config.Config, settings kafkafeed.Settings,
) feed.Feed {
	return topics.NewFeed(topic, into, settings)
}
