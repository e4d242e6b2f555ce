package config

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/apache/iceberg-go/catalog/rest"

	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/table"
)

// Lake says where tables are rolled to. docs/lake.md explains it.
type Lake struct {
	LakeURL   string `name:"lake" yaml:"lake" placeholder:"URL" help:"Bucket or directory to roll the tables to: s3://, gs://, abfss:// or file://."`
	CacheSize Size   `yaml:"cache_size" default:"10GiB" help:"Local disk for the chunks that the lake has too."`

	LakeCatalog          string `yaml:"lake_catalog" placeholder:"URL" help:"Iceberg REST catalog to register the cold tables in."`
	LakeCatalogWarehouse string `yaml:"lake_catalog_warehouse" placeholder:"NAME" help:"Warehouse to ask that catalog for."`
	LakeCatalogPrefix    string `yaml:"lake_catalog_prefix" placeholder:"TEXT" help:"Put before each view's name to make its namespace."`
	LakeCatalogClientID  string `yaml:"lake_catalog_client_id" placeholder:"ID" help:"OAuth client id."`
	LakeCatalogSecret    Secret `yaml:"lake_catalog_secret" placeholder:"SECRET" help:"That client's secret."`
	LakeCatalogScope     string `yaml:"lake_catalog_scope" default:"catalog" help:"OAuth scope."`
	LakeCatalogTokenURL  string `yaml:"lake_catalog_token_url" placeholder:"URL" help:"OAuth token endpoint, if not the catalog's own."`
	LakeCatalogToken     Secret `yaml:"lake_catalog_token" placeholder:"TOKEN" help:"Bearer token, in place of a client."`
	LakeCatalogSigv4     string `name:"lake-catalog-sigv4" yaml:"lake_catalog_sigv4" placeholder:"SERVICE/REGION" help:"Sign with AWS credentials, as in glue/eu-west-1."`
	LakeCatalogCA        string `yaml:"lake_catalog_ca" placeholder:"FILE" help:"PEM certificates to trust in place of the system's."`
}

// Rolling is the table settings that need a lake.
type Rolling struct {
	RollEvery  Duration `yaml:"roll_every" default:"10m" help:"How often a table is rolled to the lake."`
	LakeFormat Word     `yaml:"lake_format" default:"v2" help:"Cold tables as v2, v3, or compacted with no delete files."`
	LakeViews  List     `yaml:"lake_views" placeholder:"VIEW,..." help:"Views to publish in the lake besides live: log, deleted, rejected."`
}

func (l *Lake) check() error {
	service, region, _ := strings.Cut(l.LakeCatalogSigv4, "/")
	switch {
	case l.LakeURL == "" && l.LakeCatalog != "":
		return errors.New("--lake-catalog needs --lake")
	case (l.LakeCatalogClientID == "") != (l.LakeCatalogSecret == ""):
		return errors.New("lake_catalog_client_id and lake_catalog_secret go together")
	case l.LakeCatalogSigv4 != "" && (service == "" || region == ""):
		return errors.New("lake_catalog_sigv4 is a service and a region, such as glue/eu-west-1")
	}
	for _, text := range []string{l.LakeCatalog, l.LakeCatalogTokenURL} {
		if u, err := url.Parse(text); text != "" && (err != nil || u.Host == "" || u.User != nil) {
			return errors.New("lake_catalog and lake_catalog_token_url must be URLs with no credential, such as https://catalog.example.com/api")
		}
	}
	if _, err := bucket.Parse(l.LakeURL); err != nil {
		return fmt.Errorf("--lake: %w", err)
	}
	return nil
}

func (r *Rolling) check() error {
	for _, view := range r.LakeViews {
		if err := oneOf("lake_views", Word(strings.ToLower(view)), "live", "log", "deleted", "rejected"); err != nil {
			return err
		}
	}
	if r.RollEvery <= 0 {
		return errors.New("roll_every must be more than 0")
	}
	return oneOf("lake_format", r.LakeFormat, string(lake.V2), string(lake.V3), string(lake.Compacted))
}

// OpenLake returns the lake of the data directory with the id, or nil if there is none.
func (l *Lake) OpenLake(ctx context.Context, id string) (*lake.Lake, error) {
	if l.LakeURL == "" {
		return nil, nil
	}
	address, _ := bucket.Parse(l.LakeURL) // check has seen it
	opened, err := address.Open(ctx)
	if err != nil {
		return nil, fmt.Errorf("--lake: %w", err)
	}
	catalog, err := l.catalog()
	return lake.New(lake.Options{
		Bucket: opened, Location: address.String(), Catalog: catalog, ID: id, CacheBytes: int64(l.CacheSize), Now: time.Now,
	}), err
}

func (l *Lake) catalog() (*lake.Catalog, error) {
	if l.LakeCatalog == "" {
		return nil, nil
	}
	secure, err := TrustOnly(l.LakeCatalogCA)
	if err != nil {
		return nil, fmt.Errorf("lake_catalog_ca: %w", err)
	}
	options := []rest.Option{
		rest.WithTLSConfig(secure), rest.WithWarehouseLocation(l.LakeCatalogWarehouse),
		rest.WithScope(l.LakeCatalogScope), rest.WithOAuthToken(l.LakeCatalogToken.Reveal()),
	}
	if l.LakeCatalogClientID != "" {
		options = append(options, rest.WithCredential(l.LakeCatalogClientID+":"+l.LakeCatalogSecret.Reveal()))
	}
	if endpoint, _ := url.Parse(l.LakeCatalogTokenURL); l.LakeCatalogTokenURL != "" {
		options = append(options, rest.WithAuthURI(endpoint))
	}
	if service, region, ok := strings.Cut(l.LakeCatalogSigv4, "/"); ok {
		options = append(options, rest.WithSigV4RegionSvc(region, service))
	}
	return &lake.Catalog{URL: strings.TrimRight(l.LakeCatalog, "/"), Prefix: l.LakeCatalogPrefix, Options: options}, nil
}

// InLake returns what the settings say about the table's copy in the lake, and how often to roll.
//
// Under erase_within, a row waits for one roll to leave the cold table, a history
// for its snapshots to expire, and one more roll. See table.Options.ErasingWithin.
func (t *Table) InLake() (lake.Settings, time.Duration) {
	s := lake.Settings{Format: lake.Format(t.LakeFormat), History: t.TableOptions().History, Erases: t.EraseWithin > 0}
	for _, name := range t.LakeViews {
		view, _ := table.ParseNamespace(strings.ToLower(name))
		s.Namespaces = append(s.Namespaces, view)
	}
	if s.Erases {
		return s, time.Duration(min(t.RollEvery, t.EraseWithin/32))
	}
	return s, time.Duration(t.RollEvery)
}
