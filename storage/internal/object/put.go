package object

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/lakemerge/lakemerge/storage"
)

// probePrefix starts the name of the short-lived object that tests conditional writes.
const probePrefix = ".lakemerge-probe-"

func isProbe(name string) bool { return strings.HasPrefix(name, probePrefix) }

// ErrNoConditions refuses a server on which commits are not safe.
var ErrNoConditions = storage.Errorf(storage.ErrConfig,
	"the server does not honour If-None-Match (on GCS, ifGenerationMatch), "+
		"so racing commits would overwrite each other; "+
		"upgrade it, or keep the table on another store")

func (s *store) Put(ctx context.Context, path string, data []byte) error {
	return s.explain("write", path, s.put(ctx, path, data, false))
}

func (s *store) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	if !s.conditionsChecked.Load() {
		removed, err := s.checkConditions(ctx, path)
		defer func() { <-removed }()
		if err != nil {
			return s.explain("write", path, err)
		}
	}
	return s.explain("write", path, s.put(ctx, path, data, true))
}

func (s *store) CheckConditions(ctx context.Context, folder string) error {
	if s.conditionsChecked.Load() {
		return nil
	}
	removed, err := s.checkConditions(ctx, folder+"/")
	<-removed
	return s.explain("write", folder, err)
}

func (s *store) put(ctx context.Context, path string, data []byte, ifAbsent bool) error {
	_, err := s.service.Put(ctx, path, Payload{pieces{data}, int64(len(data))}, ifAbsent)
	return err
}

// checkConditions creates one object twice, beside the file about to be written, and expects
// a refusal. The object is removed while the caller goes on; the channel closes when that is done.
func (s *store) checkConditions(ctx context.Context, beside string) (<-chan struct{}, error) {
	dir, _ := path.Split(beside)
	probe := dir + probePrefix + rand.Text()
	err := s.put(ctx, probe, nil, true)
	if err == nil {
		err = s.put(ctx, probe, nil, true)
	}
	switch {
	case err == nil:
		err = ErrNoConditions
	case errors.Is(err, fs.ErrExist):
		err = nil
		s.conditionsChecked.Store(true)
	}
	removed := make(chan struct{})
	go func() {
		defer close(removed)
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		_ = s.service.Delete(ctx, probe, "") // An empty hidden object does no harm.
	}()
	return removed, err
}
