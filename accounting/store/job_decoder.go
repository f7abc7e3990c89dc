package store

import (
	"bytes"
	"cmp"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// jobDecoder decodes records on every core while more are read, since that is most of a restart or of a long list.
type jobDecoder struct {
	store    *Store
	decoders errgroup.Group
	chunks   [][]*job.Job
	texts    [][]byte
}

func (s *Store) newJobDecoder() *jobDecoder {
	d := &jobDecoder{store: s}
	d.decoders.SetLimit(runtime.GOMAXPROCS(0))
	return d
}

func (d *jobDecoder) add(text []byte) {
	const chunkSize = 128
	d.texts = append(d.texts, bytes.Clone(text))
	if len(d.texts) == chunkSize {
		d.flush()
	}
}

func (d *jobDecoder) flush() {
	texts, jobs := d.texts, make([]*job.Job, len(d.texts))
	d.chunks, d.texts = append(d.chunks, jobs), nil
	d.decoders.Go(func() error {
		for i, text := range texts {
			jobs[i] = &job.Job{}
			if err := d.store.decode(text, jobs[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// finish takes the error of the reading, and gives the jobs in the order in which they were added.
func (d *jobDecoder) finish(readErr error) ([]*job.Job, error) {
	d.flush()
	err := cmp.Or(readErr, d.decoders.Wait())
	return slices.Concat(d.chunks...), err
}
