package state

import (
	"iter"
	"slices"
	"sort"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// transactionID tells which transaction made a part of a jobList, and so may change it in place.
type transactionID uint64

// maxChunk balances the two copies that a first change makes: of its chunk, and of the list of chunks.
const maxChunk = 256

// jobList has jobs in the order of their ids. It is copied on write, a chunk at a time, so a copy of the list
// from an earlier transaction stays as it was and costs nothing to take.
type jobList struct {
	// No chunk is empty.
	chunks []*chunk
	madeBy transactionID
	length int
}

type chunk struct {
	jobs   []*job.Job
	madeBy transactionID
}

// locate gives the chunk and the position at which a job is, or belongs.
func (l *jobList) locate(id job.ID) (chunkAt, jobAt int, found bool) {
	if len(l.chunks) == 0 {
		return 0, 0, false
	}
	after := sort.Search(len(l.chunks), func(i int) bool { return l.chunks[i].jobs[0].ID.Compare(id) > 0 })
	chunkAt = max(after-1, 0)
	jobAt, found = job.Find(l.chunks[chunkAt].jobs, id)
	return chunkAt, jobAt, found
}

func (l *jobList) get(id job.ID) *job.Job {
	if chunkAt, jobAt, found := l.locate(id); found {
		return l.chunks[chunkAt].jobs[jobAt]
	}
	return nil
}

// from gives the jobs whose ids are not below one.
func (l *jobList) from(id job.ID) iter.Seq[*job.Job] {
	return func(yield func(*job.Job) bool) {
		chunkAt, skipped, _ := l.locate(id)
		for _, c := range l.chunks[chunkAt:] {
			for _, j := range c.jobs[skipped:] {
				if !yield(j) {
					return
				}
			}
			skipped = 0
		}
	}
}

func (l *jobList) slice() []*job.Job {
	jobs := make([]*job.Job, 0, l.length)
	for _, c := range l.chunks {
		jobs = append(jobs, c.jobs...)
	}
	return jobs
}

// writable gives a chunk that a transaction may change in place.
func (l *jobList) writable(chunkAt int, by transactionID) *chunk {
	if l.madeBy != by {
		l.chunks, l.madeBy = slices.Clone(l.chunks), by
	}
	if c := l.chunks[chunkAt]; c.madeBy != by {
		l.chunks[chunkAt] = &chunk{slices.Clone(c.jobs), by}
	}
	return l.chunks[chunkAt]
}

func (l *jobList) put(j *job.Job, by transactionID) {
	if len(l.chunks) == 0 {
		*l = jobList{chunks: []*chunk{{[]*job.Job{j}, by}}, madeBy: by, length: 1}
		return
	}
	chunkAt, jobAt, found := l.locate(j.ID)
	c := l.writable(chunkAt, by)
	if found {
		c.jobs[jobAt] = j
		return
	}
	c.jobs = slices.Insert(c.jobs, jobAt, j)
	l.length++
	if len(c.jobs) > maxChunk {
		upper := &chunk{slices.Clone(c.jobs[maxChunk/2:]), by}
		c.jobs = slices.Clone(c.jobs[:maxChunk/2])
		l.chunks = slices.Insert(l.chunks, chunkAt+1, upper)
	}
}

func (l *jobList) remove(id job.ID, by transactionID) {
	chunkAt, jobAt, found := l.locate(id)
	if !found {
		return
	}
	c := l.writable(chunkAt, by)
	c.jobs = slices.Delete(c.jobs, jobAt, jobAt+1)
	l.length--
	if len(c.jobs) == 0 {
		l.chunks = slices.Delete(l.chunks, chunkAt, chunkAt+1)
	}
}
