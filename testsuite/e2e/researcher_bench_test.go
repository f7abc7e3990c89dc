package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func BenchmarkSubmittingLines(b *testing.B) {
	c := start(b, "n=1xT4")
	for _, count := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				c.shell(fmt.Sprintf("seq -f \"python t.py -s $RANDOM-%%.0f\" %d >lines", count))
				b.StartTimer()
				c.ok("submit", "--hold", "--each-line", "lines")
			}
		})
	}
}

func BenchmarkSubmittingFromATreeOf10000Files(b *testing.B) {
	c := start(b, "n=1xT4")
	c.shell("for i in $(seq 100); do mkdir $i; head -c 400K /dev/urandom | split -b 4K - $i/; done; " + commitAll + "; sleep 2")
	for _, test := range [][2]string{{"first snapshot", "--hold --snapshot"}, {"second snapshot", "--hold --snapshot"}, {"run in it", "--wait --snapshot"}, {"no snapshot", "--hold"}} {
		b.Run(test[0], func(b *testing.B) {
			for b.Loop() {
				c.submit(test[1], "true")
			}
		})
	}
}

// giveEachItsCommand makes every tenth job's command one of its own, and makes each found by a search.
const giveEachItsCommand = `
	UPDATE jobs SET record = json_set(record, '$.program[0]', printf('%012x%052d', number / 10, 0), '$.request.name', 'train-' || number);
	INSERT INTO blobs SELECT uid, record ->> '$.program[0]', 0, CAST('{"args":["python","train.py","--config","runs/' || number || '.yaml"]}' AS BLOB)
		FROM jobs WHERE number % 10 = 0;
	INSERT OR REPLACE INTO ended_jobs SELECT number, uid, unixepoch(record ->> 'ended_at'), record ->> '$.request.name', '', record ->> '$.files.folder', ',n,',
		substr(record ->> '$.program[0]', 1, 12) FROM jobs`

func BenchmarkSearchOfAMillionJobs(b *testing.B) {
	c := start(b, "n=1xT4")
	c.ok("submit", "--wait", "-g", "1", "true")
	c.ok("down")
	db := must(sql.Open("sqlite", must(filepath.Glob(filepath.Join(c.dir, "*", "*.db")))[0]))
	must(db.Exec(copyFirstJob + ";" + giveEachItsCommand))
	check(b, db.Close())
	c.up()
	for flags, rows := range map[string]int{"--grep runs/500000.yaml": 10, "--grep train-654321": 1, "--since 1d --here": 2700, "-a --on other": 0, "-a --account lab": 0} {
		b.Run(flags, func(b *testing.B) {
			for b.Loop() {
				if got := strings.Count(c.ok(words("queue "+flags)...), "\n"); got < rows || got > rows+100 {
					b.Fatalf("%d rows", got)
				}
			}
		})
	}
}
