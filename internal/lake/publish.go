package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/table"
)

// These names are those of Iceberg's Hadoop tables, which engines read with no catalog.
const (
	metadataSuffix = ".metadata.json"
	hintPath       = "/metadata/version-hint.text"
)

func metadataKey(dir string, version int) string {
	return fmt.Sprintf("%s/metadata/v%d%s", dir, version, metadataSuffix)
}

func parseVersion(name string) (int, bool) {
	version, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, "v"), metadataSuffix))
	return version, strings.HasSuffix(metadataKey("", version), "/"+name)
}

// publish shows the last state's cold tables to readers. It may be repeated, by
// any owner, and writes only what is not in place. unregistered is an error of
// the catalog, other than ErrForeign.
func (o *Owner) publish(ctx context.Context, t *table.Table) (unregistered, err error) {
	if o.last == nil {
		return nil, nil
	}
	for v, c := range o.last.Cold {
		if c != nil && err == nil {
			err = o.place(ctx, viewDir(table.Namespace(v), o.name), c)
		}
	}
	o.published = err == nil
	for v, c := range o.last.Cold {
		if c != nil && err == nil && unregistered == nil && o.lake.Catalog != nil {
			unregistered = o.lake.Catalog.register(ctx, table.Namespace(v), o.name, c.Metadata, ownPrefix(t))
		}
	}
	if errors.Is(unregistered, ErrForeign) {
		unregistered, err = nil, unregistered
	}
	if err != nil || unregistered != nil {
		o.keepUntil = o.lake.Now().Add(o.settings.History)
	}
	return unregistered, err
}

// place puts a cold table's metadata file and its version hint in place.
func (o *Owner) place(ctx context.Context, dir string, c *cold) error {
	if !o.published {
		key := metadataKey(dir, c.Version)
		found, err := bucket.Read(ctx, o.lake.Bucket, key)
		if errors.Is(err, fs.ErrNotExist) {
			if found, err = c.Metadata, o.lake.Bucket.Create(ctx, key, c.Metadata); errors.Is(err, fs.ErrExist) {
				return errRaced
			}
		}
		if err != nil {
			return err
		}
		if !bytes.Equal(found, c.Metadata) {
			return o.foreign(ctx, key)
		}
		if o.held != nil {
			o.held[key] = int64(len(found))
		}
	}
	later := metadataKey(dir, c.Version+1)
	if _, err := bucket.Read(ctx, o.lake.Bucket, later); err == nil {
		return o.foreign(ctx, later)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return o.hint(ctx, dir, c.Version)
}

// foreign returns the error for a metadata file that this owner did not write.
func (o *Owner) foreign(ctx context.Context, key string) error {
	if s, err := o.lake.latest(ctx, o.name, o.last); err != nil {
		return err
	} else if s != o.last {
		return errRaced // a later owner did
	}
	return fmt.Errorf("%w: Frazil did not write %s/%s. Rolls go on once that file and any later ones are removed", ErrForeign, o.lake.Location, key)
}

// hint points the version hint at the latest metadata file. It is the one object
// that is overwritten, and not every store can make that conditional. So an owner
// that has been replaced meanwhile puts back what it has undone.
func (o *Owner) hint(ctx context.Context, dir string, version int) error {
	for {
		found, err := bucket.Read(ctx, o.lake.Bucket, dir+hintPath)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		hinted, _ := strconv.Atoi(string(found))
		if hinted == version {
			return nil
		}
		highest, err := o.highestVersion(ctx, dir)
		if err != nil || hinted == highest {
			return err
		}
		if err := o.lake.Bucket.Put(ctx, dir+hintPath, strings.NewReader(strconv.Itoa(highest))); err != nil {
			return err
		}
		if version, err = o.highestVersion(ctx, dir); err != nil || version == highest {
			return err
		}
	}
}

func (o *Owner) highestVersion(ctx context.Context, dir string) (highest int, err error) {
	keys, err := o.lake.Bucket.List(ctx, dir+"/metadata")
	for key := range keys {
		if version, ok := parseVersion(strings.TrimPrefix(key, dir+"/metadata/")); ok {
			highest = max(highest, version)
		}
	}
	return highest, err
}
