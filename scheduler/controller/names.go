package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// maxPatterns bounds the names with wildcards among a job's dependencies, since each is tried on every name.
	maxPatterns = 32
	// recentEnds is how many of the jobs that have ended are searched for a name that no live job has.
	recentEnds = 1000
)

// namedDependencies turns a request's into dependencies on ids. It only reads.
func (c *Core) namedDependencies(ctx context.Context, owner job.UID, r job.Request) (job.Request, error) {
	named := slices.DeleteFunc(slices.Clone(r.Origin.AfterNames), func(d job.NamedDependency) bool { return d.Name == "" })
	r.Origin.Singleton = len(named) < len(r.Origin.AfterNames)
	r.Origin.AfterNames, r.After = nil, slices.Clip(r.After)
	if len(named) == 0 {
		return r, nil
	}
	live, err := findByName(named, owner, c.jobs)
	if err != nil {
		return r, err
	}
	// A job that has ended still decides a dependency on its success or its failure.
	missing := slices.DeleteFunc(slices.Clone(named), func(d job.NamedDependency) bool { return d.On == job.OnAny || len(live[d.Name]) > 0 })
	ended, err := c.findAmongEnded(ctx, missing, owner)
	if err != nil {
		return r, err
	}
	for _, d := range named {
		ids := live[d.Name]
		if earlier := ended[d.Name]; len(ids) == 0 && len(earlier) > 0 {
			ids = earlier[len(earlier)-1:]
		}
		// Grid Engine takes a name that it does not find for a job that has ended.
		if len(ids) == 0 && d.On != job.OnAny && !slices.Contains(r.Origin.Dialects, job.SGE) {
			return r, Invalid(fmt.Errorf("the job depends on %.80q, but no job of yours by that name waits, runs or has just ended; give its id", d.Name))
		}
		for _, id := range ids {
			r.After = append(r.After, job.Dependency{Job: id, On: d.On})
		}
		if len(r.After) > job.MaxDependencies {
			break
		}
	}
	return r, invalidIfAny(r.Check())
}

func (c *Core) findAmongEnded(ctx context.Context, named []job.NamedDependency, owner job.UID) (map[string][]job.ID, error) {
	var recent []*job.Job
	if len(named) > 0 {
		after, err := c.Store.EndedBefore(ctx, recentEnds)
		if err == nil {
			recent, err = c.Store.EndedJobs(ctx, after, recentEnds)
		}
		if err != nil {
			return nil, err
		}
	}
	return findByName(named, owner, recent)
}

// findByName gives the owner's jobs for each name or pattern, in one walk over some jobs.
func findByName(named []job.NamedDependency, owner job.UID, jobs []*job.Job) (map[string][]job.ID, error) {
	found := map[string][]job.ID{}
	var patterns []string
	for _, d := range named {
		if _, seen := found[d.Name]; !seen && strings.ContainsAny(d.Name, `*?[\`) {
			patterns = append(patterns, d.Name)
		}
		found[d.Name] = nil
	}
	if len(patterns) > maxPatterns {
		return nil, Invalid(fmt.Errorf("a job may depend on at most %d names with wildcards; write the others out, or give ids", maxPatterns))
	}
	for _, j := range jobs {
		if j.ID.Member || j.Owner.UID != owner {
			continue
		}
		name := j.Request.Name
		if ids, wanted := found[name]; wanted {
			found[name] = append(ids, j.ID)
		}
		for _, pattern := range patterns {
			if pattern != name && job.MatchName(pattern, name) {
				found[pattern] = append(found[pattern], j.ID)
			}
		}
	}
	return found, nil
}
