package e2e

import (
	"strings"
	"sync"
	"testing"
)

func TestQstatAnswersThroughABurstOfQsubAndMissesNoJob(t *testing.T) {
	c := start(t, "n=1xT4")
	c.write("job.sh", "true")
	var submitters sync.WaitGroup
	var ids sync.Map
	for range 16 {
		submitters.Go(func() {
			for range 2 {
				submitted := finish(c.link("qsub -h job.sh"))
				id := strings.TrimSpace(submitted.stdout)
				if _, repeated := ids.LoadOrStore(id, true); repeated || submitted.status != 0 {
					t.Errorf("%+v", submitted)
				}
				if listed := finish(c.link("qstat")); listed.status != 0 || !strings.Contains(listed.stdout, "\n"+id+" ") {
					t.Errorf("after %s: %+v", id, listed)
				}
			}
		})
	}
	submitters.Wait()
	equal(t, len(words(rows(c.pbs("qstat")))), 32)
}
