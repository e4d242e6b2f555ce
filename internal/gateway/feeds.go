package gateway

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go/catalog/rest"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/icebergfeed"
	"github.com/frazil-io/frazil/internal/feed/icebergfeed/source"
	"github.com/frazil-io/frazil/internal/feed/kafkafeed"
	"github.com/frazil-io/frazil/internal/system/certs"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

// importTurns lets the process read two imported files at once, which bounds their buffers.
var importTurns = tasks.NewTurns(2)

// newFeed returns the feed of a topic's table. A table may have been imported even if start_from is not set now.
func newFeed(
	topics *kafkafeed.Topics, topic string, into feed.Table, c *config.Config, settings kafkafeed.Settings,
) feed.Feed {
	all := icebergfeed.Settings{Settings: settings, Turns: importTurns}
	if s := c.Table(topic).StartFrom; s != nil {
		all.StartFrom = &icebergfeed.StartFrom{
			Address:  source.Address{Metadata: strings.TrimSpace(s.Metadata)},
			Position: icebergfeed.Position{Offsets: s.Offsets, Timestamp: s.Timestamp.Time},
		}
		if s.Table != "" {
			all.StartFrom.Address = source.Address{Table: s.TableName(), Catalog: importCatalog(s.CatalogSettings(c.Lake))}
		}
	}
	return icebergfeed.New(topics, topic, into, all)
}

func importCatalog(settings config.Lake) source.Catalog {
	return source.Catalog{URL: settings.CatalogOptions().URL, Options: func() (_ []rest.Option, err error) {
		options := settings.CatalogOptions()
		if options.URL == "" {
			return nil, errors.New("neither start_from.catalog nor lake_catalog names a catalog")
		}
		if options.TLS, err = certs.TrustOnly(settings.LakeCatalogCA); err != nil {
			return nil, fmt.Errorf("read the catalog's certificates: %w", err)
		}
		return options.RESTOptions(), nil
	}}
}
