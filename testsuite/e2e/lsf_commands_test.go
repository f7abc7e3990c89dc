package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// No LSF can be installed to compare with. The layouts are those of IBM's manual, and the calls those that the tools' sources make.

func TestLSFsCommands(t *testing.T) {
	c := start(t, "n=1xT4").withCommandsOf("--lsf")
	c.lineFails(0, "bjobs", "No unfinished job found")
	c.write("job.lsf", "#!/bin/sh\n#BSUB -J first -gpu num=1\nbjobs -noheader -o stat $LSB_JOBID >own\n"+gate("end")+"\n")
	equal(t, c.line("bsub <job.lsf"), "Job <1> is submitted to default queue <default>.")
	equal(t, c.await("own"), "RUN")
	c.line(`bsub -gpu num=1 -J 'nf[1-3]' -M 100MB -R 'select[mem>=100MB] rusage[mem=100MB]' -o out.%I 'echo $LSB_JOBINDEX'; bsub -H -J held true`)
	equal(t, c.line("bjobs -w | awk '{print $1, $3}' | paste -sd,"), "JOBID STAT,1 RUN,2 PEND,2 PEND,2 PEND,3 PSUSP")
	equal(t, c.line("bjobs | head -1"), "JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME")
	equal(t, c.line(`bjobs -a -noheader -o "STAT EXEC_HOST" 1`), "RUN n")
	equal(t, c.line("bkill '2[2]'; bkill -J held"), "Job <2[2]> is being terminated\nJob <3> is being terminated")
	c.open("end")
	c.prints("bjobs -noheader -o 'jobindex stat' 2 | sort | paste -sd,", "1 DONE,2 EXIT,3 DONE")
	equal(t, c.read("out.3"), "3\n")
	c.lineFails(255, "bkill 1", "already finished")
	c.lineFails(255, "bkill 99", "No matching job")
	c.lineFails(255, "bjobs 99", "Job <99> is not found")
	c.lineFails(255, "bsub -gpu num=2 true", "Job not submitted")
	equal(t, c.line("bsub -K -o /dev/null exit 7 >/dev/null || echo $?; bsub -I echo seen 2>/dev/null | tail -1"), "7\nseen")

	var answer struct{ Records []map[string]string }
	check(t, json.Unmarshal([]byte(c.line(`bjobs -o "JOBID STAT EXIT_REASON KILL_REASON SUSPEND_REASON" -json -a 1`)), &answer))
	equal(t, fmt.Sprint(answer.Records), "[map[EXIT_REASON: JOBID:1 KILL_REASON: STAT:DONE SUSPEND_REASON:]]")
	contains(t, strings.Join(words(c.line("bacct")), " "), "Total number of done jobs: 4")
}

func TestBacctOfAMIGJobListsOneGPU(t *testing.T) {
	c := start(t, "n=1xH100,mig=dynamic").withCommandsOf("--lsf")
	c.line("bsub -K -gpu num=1:mig=1 tessel sim burn --mem 2G --util 60 --for 6s")
	account := c.line("bacct -gpu -l 1")
	equal(t, strings.Count(account, "GPU ID:"), 1)
	for _, figure := range []string{`Total Execution Time: [1-9]`, `Energy Consumed: [1-9]`, `SM Utilization \(%\): Avg [1-9]`, `Max GPU Memory Used: 2\d{9} bytes`} {
		if !regexp.MustCompile(figure).MatchString(account) {
			t.Errorf("no %s in:\n%s", figure, account)
		}
	}
}
