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
func (c *reader) namedDependencies(ctx context.Context, owner job.UID, request job.Request) (job.Request, error) {
	named := slices.DeleteFunc(slices.Clone(request.Origin.AfterNames), func(d job.NamedDependency) bool { return d.Name == "" })
	request.Origin.Singleton = len(named) < len(request.Origin.AfterNames)
	request.Origin.AfterNames, request.After = nil, slices.Clip(request.After)
	if len(named) == 0 {
		return request, nil
	}
	live, err := findByName(named, owner, c.Jobs())
	if err != nil {
		return request, err
	}
	// A job that has ended still decides a dependency on its success or its failure.
	missing := slices.DeleteFunc(slices.Clone(named), func(d job.NamedDependency) bool { return d.On == job.OnAny || len(live[d.Name]) > 0 })
	ended, err := c.findAmongEnded(ctx, missing, owner)
	if err != nil {
		return request, err
	}
	for _, d := range named {
		ids := live[d.Name]
		if earlier := ended[d.Name]; len(ids) == 0 && len(earlier) > 0 {
			ids = earlier[len(earlier)-1:]
		}
		// Grid Engine takes a name that it does not find for a job that has ended.
		if len(ids) == 0 && d.On != job.OnAny && !slices.Contains(request.Origin.Dialects, job.SGE) {
			return request, Invalid(fmt.Errorf("the job depends on %.80q, but no job of yours by that name waits, runs or has just ended; give its id", d.Name))
		}
		for _, id := range ids {
			request.After = append(request.After, job.Dependency{Job: id, On: d.On})
		}
		if len(request.After) > job.MaxDependencies {
			break
		}
	}
	return request, invalidIfAny(request.Check())
}

func (c *reader) findAmongEnded(ctx context.Context, named []job.NamedDependency, owner job.UID) (map[string][]job.ID, error) {
	var recent []*job.Job
	if len(named) > 0 {
		after, err := c.store.EndedBefore(ctx, recentEnds)
		if err == nil {
			recent, err = c.store.EndedJobs(ctx, Shortlist{}, after, recentEnds)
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
