package e2e

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// copyFirstJob makes a million jobs of it, one every 31 s up to now, which is 2,787 a day for most of a year.
const copyFirstJob = `
	WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000),
	timed AS (SELECT i, strftime('%Y-%m-%dT%H:%M:%SZ', unixepoch() - (1000000 - i) * 31 - 600, 'unixepoch') AS began,
		strftime('%Y-%m-%dT%H:%M:%SZ', unixepoch() - (1000000 - i) * 31, 'unixepoch') AS ended FROM n)
	INSERT INTO jobs SELECT i, -1, uid, NULL, 0, json_set(record, '$.id', CAST(i AS TEXT), '$.submitted_at', began, '$.ended_at', ended,
		'$.attempts[0].started_at', began, '$.attempts[0].exit.at', ended) FROM timed, jobs WHERE number = 1;
	INSERT INTO job_ends SELECT 0, unixepoch(record ->> 'ended_at'), number, -1, unixepoch(record ->> 'submitted_at'), uid FROM jobs WHERE number > 1`

func BenchmarkSacctWithAMillionJobs(b *testing.B) {
	c := start(b, "n=1xT4")
	c.ok("sbatch", "-W", "-G", "1", "--wrap", "true")
	c.ok("down")
	db := must(sql.Open("sqlite", must(filepath.Glob(filepath.Join(c.dir, "*", "*.db")))[0]))
	must(db.Exec(copyFirstJob))
	check(b, db.Close())
	c.up()
	day := time.Now().UTC().AddDate(0, 0, -100)
	for _, test := range []struct {
		name, flags string
		least       int
	}{
		{"one job", "-j 500000", 2},
		{"the last day", "-S now-1day", 2 * 2780},
		{"an old day", "-a -S " + day.Format(time.DateOnly) + " -E " + day.AddDate(0, 0, 1).Format(time.DateOnly), 2 * 2780},
	} {
		b.Run(test.name, func(b *testing.B) {
			for b.Loop() {
				if rows := strings.Count(c.ok(words("sacct -n "+test.flags)...), "\n"); rows < test.least || rows > test.least+100 {
					b.Fatalf("%d rows", rows)
				}
			}
		})
	}
}
