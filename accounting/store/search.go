package store

import (
	"context"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// The table of ended jobs has a short row for each job or array, so that a search reads few records.

// hashPrefix is how many digits of its command's hash a row has.
const hashPrefix = 12

// isArray stands in a row for the nodes of an array's members.
const isArray = "*"

func storedText(text job.Raw) string {
	escaped, _ := text.MarshalText() // It cannot fail.
	return string(escaped)
}

func endedJobStatement(j *job.Job) statement {
	nodes := ","
	for _, attempt := range j.Attempts {
		for _, part := range attempt.Parts {
			if !strings.Contains(nodes, ","+string(part.Node)+",") {
				nodes += string(part.Node) + ","
			}
		}
	}
	if j.Members != nil {
		nodes = isArray
	}
	return statement{`INSERT INTO ended_jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (number) DO UPDATE SET ended = excluded.ended, name = excluded.name, account = excluded.account, nodes = excluded.nodes`, []any{
		int64(j.ID.Number), int64(j.Owner.UID), j.EndedAt.Unix(), j.Request.Name, j.Request.Account, storedText(j.Files.Folder), nodes,
		hex.EncodeToString(j.Program[0][:])[:hashPrefix],
	}}
}

// plainestPart gives the longest run of a text that is the same in a stored command, which is JSON.
func plainestPart(text job.Raw) string {
	parts := append(regexp.MustCompile(`[\w./:=,+@-]+`).FindAllString(string(text), -1), "")
	return slices.MaxFunc(parts, func(a, b string) int { return len(a) - len(b) })
}

// conditionsOf gives none for a shortlist that narrows nothing.
func conditionsOf(list controller.Shortlist) (conditions string, values []any) {
	add := func(wanted bool, condition string, own ...any) {
		if wanted {
			conditions, values = conditions+" AND "+condition, append(values, own...)
		}
	}
	if list.Owner != nil {
		add(true, "uid = ?", int64(*list.Owner))
	}
	add(!list.Since.IsZero(), "ended >= ?", list.Since.Unix())
	add(list.Account != "", "account = ?", list.Account)
	add(list.InName != "", "(instr(name, ?) > 0 OR instr(name, '{') > 0)", list.InName)
	add(list.Folder != "", "instr(folder, ?) = 1", storedText(list.Folder))
	add(list.Node != "", "(instr(nodes, ?) > 0 OR nodes = ?)", ","+string(list.Node)+",", isArray)
	if part := plainestPart(list.Text); part != "" && list.Owner != nil {
		// An array's text may be among its members' values.
		add(true, fmt.Sprintf(`(instr(name, ?) > 0 OR nodes = ? OR command IN
			(SELECT substr(hash, 1, %d) FROM blobs WHERE uid = ? AND instr(data, ?) > 0))`, hashPrefix), part, isArray, int64(*list.Owner), []byte(part))
	}
	return conditions, values
}

// EndedJobs gives a page of ended jobs in the order of their ids. It leaves out the members of arrays.
func (s *Store) EndedJobs(ctx context.Context, among controller.Shortlist, after job.ID, limit int) ([]*job.Job, error) {
	conditions, values := conditionsOf(among)
	if conditions == "" {
		return records[*job.Job](ctx, s, "SELECT record FROM jobs WHERE NOT live AND array_index < 0 AND number > ? ORDER BY number LIMIT ?", int64(after.Number), limit)
	}
	return records[*job.Job](ctx, s, `SELECT record FROM (SELECT number FROM ended_jobs WHERE number > ?`+conditions+`) AS found
		JOIN jobs ON jobs.number = found.number AND array_index = -1 WHERE NOT live ORDER BY found.number LIMIT ?`,
		slices.Concat([]any{int64(after.Number)}, values, []any{limit})...)
}
