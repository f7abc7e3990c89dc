package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// link runs one of the PBS commands by its own name.
func (c *cluster) link(line string) *exec.Cmd {
	args := words(line)
	return c.program(append([]string{filepath.Join(bin, args[0])}, args[1:]...)...)
}

func (c *cluster) quietly(command *exec.Cmd) string {
	c.t.Helper()
	result := finish(command)
	if result.status != 0 || result.stderr != "" {
		c.t.Fatalf("%q: %+v", command.Args, result)
	}
	return result.stdout
}

// pbs checks that a command succeeds, with no word on standard error.
func (c *cluster) pbs(line string) string {
	c.t.Helper()
	return c.quietly(c.link(line))
}

func (c *cluster) pbsFails(status int, line string, parts ...string) result {
	c.t.Helper()
	result := finish(c.link(line))
	if result.status != status {
		c.t.Errorf("%s: want status %d, got %+v", line, status, result)
	}
	contains(c.t, result.stderr, parts...)
	return result
}

// qsub submits a script from standard input.
func (c *cluster) qsub(flags, script string) string {
	c.t.Helper()
	command := c.link("qsub " + flags)
	command.Stdin = strings.NewReader(script)
	return strings.TrimSuffix(c.quietly(command), "\n")
}

// rows gives the id and state of each job in qstat's plain table.
func rows(table string) string {
	var found []string
	for line := range strings.Lines(table) {
		if fields := words(line); !strings.HasPrefix(line, "Job") && !strings.HasPrefix(line, "---") {
			found = append(found, fields[0]+"="+fields[4])
		}
	}
	return strings.Join(found, " ")
}

type pbsJobJSON struct {
	Name      string `json:"Job_Name"`
	State     string `json:"job_state"`
	Exit      *int   `json:"Exit_status"`
	Queue     string
	Comment   string
	Resources struct {
		NCPUs         int
		NGPUs         float64
		Mem, Walltime string
	} `json:"Resource_List"`
}

func (c *cluster) pbsJobs(ids ...string) map[string]pbsJobJSON {
	c.t.Helper()
	var answer struct{ Jobs map[string]pbsJobJSON }
	check(c.t, json.Unmarshal([]byte(c.pbs("qstat -f -F json -x "+strings.Join(ids, " "))), &answer))
	return answer.Jobs
}

func TestQsubReadsStandardInputAndPassesOnlyNamedVariables(t *testing.T) {
	c := start(t, "n=1xT4")
	c.env = append(c.env, "A=a", "B=b")
	const script = `echo "$A,$B,$C"; echo complaint >&2`
	for flags, want := range map[string]string{"": ",,\n", "-v A,C=c": "a,,c\n", "-V": "a,b,\n", "-V -v B=other": "a,other,\n"} {
		id := c.qsub("-W block=true "+flags, script)
		number := strings.TrimSuffix(id, ".tessel")
		equal(t, c.read("STDIN.o"+number), want)
		equal(t, c.read("STDIN.e"+number), "complaint\n")
	}
	equal(t, c.qsub("-z -W block=true -j oe -o both", script), "")
	equal(t, c.read("both"), ",,\ncomplaint\n")
	c.pbs("qsub -W block=true -o command -- echo $A")
	equal(t, c.read("command"), "$A\n")
}

func TestQsubRunsScriptsFromOtherEditorsInSilence(t *testing.T) {
	c := start(t, "n=1xT4")
	for name, script := range map[string]string{
		"crlf":     "#!/bin/sh\r\n#PBS -l ngpus=1\r\necho $PBS_NGPUS\r\n",
		"bom":      "\ufeff#!/bin/sh\n#PBS -l ngpus=1\necho $PBS_NGPUS\n",
		"bare":     "#PBS -l ngpus=1\necho $PBS_NGPUS",
		"pasted":   "#!/bin/sh\n#PBS –l ngpus=1\necho $PBS_NGPUS\n",
		"harmless": "#!/bin/sh\n#PBS -m abe -M me@example.org -r n\n#PBS -q theirs -l ngpus=1\necho $PBS_NGPUS\n",
	} {
		c.write(name, script)
		number := strings.TrimSuffix(c.pbs("qsub -W block=true "+name), ".tessel\n")
		equal(t, name+c.read(name+".o"+number), name+"1\n")
	}
	c.write("bad", "#!/bin/sh\n#PBS -l ngpus=some\n")
	c.pbsFails(2, "qsub bad", "qsub: bad, line 2")
	c.pbsFails(2, "qsub missing", "cannot be read")
	equal(t, c.pbsFails(2, "qsub -l select=1:ngpus=9 bare", "1").stdout, "")
}

func TestEachDialectHasItsFilesAndVariables(t *testing.T) {
	c := start(t, "n=1xT4")
	for _, test := range []struct{ directives, variables, file, want string }{
		{"#PBS -N p -l select=1:ncpus=2:ngpus=1", "$PBS_JOBID $PBS_JOBNAME $NCPUS $PBS_O_WORKDIR $(cat $PBS_NODEFILE)", "p.o1", "1.tessel p 2 " + c.work + " n"},
		{"#SBATCH -J s -c 2 --gres=gpu:1", "$SLURM_JOB_ID $SLURM_JOB_NAME $SLURM_CPUS_PER_TASK $SLURM_SUBMIT_DIR", "slurm-2.out", "2 s 2 " + c.work},
		{"#BSUB -J l -n 2 -gpu num=1", "$LSB_JOBID $LSB_JOBNAME $LSB_HOSTS $LS_SUBCWD", "tessel-3.out", "3 l n n " + c.work},
		{"#$ -N g -cwd -pe smp 2", "$JOB_ID $JOB_NAME $NSLOTS $SGE_O_WORKDIR", "g.o4", "4 g 2 " + c.work},
		{"#PBS -N p -J 4-5", "$PBS_JOBID $PBS_ARRAY_INDEX $PBS_ARRAY_ID", "p.o5.4", "5[4].tessel 4 5[].tessel"},
		{"#PBS -N p -t 4-5", "$PBS_ARRAYID", "p.o6-5", "5"},
		{"#BSUB -J l[4-5] -o l.%J.%I", "$LSB_JOBID $LSB_JOBINDEX", "l.7.4", "7 4"},
		{"#$ -N g -cwd -t 4-5", "$JOB_ID $SGE_TASK_ID", "g.o8.4", "8 4"},
		{"#SBATCH -a 4-5", "$SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID", "slurm-9_4.out", "9 4"},
	} {
		c.write("job", "#!/bin/sh\n"+test.directives+"\necho "+test.variables+"\n")
		c.ok("wait", strings.TrimSpace(c.ok("submit", "job")))
		equal(t, c.read(test.file), test.want+"\n")
	}
}

func TestQsubDependsAndBlocks(t *testing.T) {
	c := start(t, "n=1xT4")
	first := c.qsub("", gate("go")+"; exit 7")
	onSuccess, onFailure := c.qsub("-W depend=afterok:"+first, "true"), c.qsub("-W depend=afternotok:"+first, "true")
	c.waitsFor(onSuccess, "dependency")
	equal(t, rows(c.pbs("qstat "+onSuccess)), "2.tessel=H")
	c.open("go")
	c.pbsFails(7, "qsub -W block=true,depend=afterany:1:3 -- "+c.executable("seven", "exit 7"))
	c.ends(onSuccess, "cancelled", "dependency", -1)
	c.ends(onFailure, "succeeded", "exit", 0)

	deleted := c.begin(c.program(words("nohup qsub -h -W block=true -- true")...))
	deleted.shows("5.tessel\n")
	deleted.signal(syscall.SIGHUP)
	c.pbs("qdel 5")
	deleted.exits(3, "job 5.tessel has been deleted")
	interrupted := c.begin(c.link("qsub -h -W block=true -- true"))
	interrupted.shows("6.tessel\n")
	interrupted.signal(syscall.SIGTERM)
	interrupted.exits(3, "interrupted")
	equal(t, c.show("6").State, "cancelled")
}

func (c *cluster) executable(name, shell string) string {
	c.write(name, "#!/bin/sh\n"+shell+"\n")
	check(c.t, os.Chmod(filepath.Join(c.work, name), 0o755))
	return "./" + name
}

func TestQstatShowsJobsQueuesAndTheServer(t *testing.T) {
	c := prepare(t, "n=1xT4")
	c.configure("[[queue]]\nname = \"8gpu\"\nmax_time = \"1h\"")
	c.start()
	equal(t, c.pbs("qstat")+c.pbs("qstat -f"), "")
	c.pbsFails(7, "qsub -W block=true -- "+c.executable("seven", "exit 7"))
	running := c.qsub("-N train -l select=1:ncpus=2:mem=2gb:ngpus=1,walltime=30:00:00", gate("end"))
	c.reach(running, "running")
	c.qsub("-l ngpus=1 -q 8gpu", "true")
	c.qsub("-h", "true")
	c.qsub("-a 209901010000", "true")
	for options, want := range map[string]string{
		"": "2.tessel=R 3.tessel=Q 4.tessel=H 5.tessel=W", "-x": "1.tessel=F 2.tessel=R 3.tessel=Q 4.tessel=H 5.tessel=W",
		"4 2.tessel": "4.tessel=H 2.tessel=R", "-E 4 2": "2.tessel=R 4.tessel=H", "8gpu": "3.tessel=Q", "8gpu@tessel": "3.tessel=Q", "-J": "",
	} {
		equal(t, options+": "+rows(c.pbs("qstat "+options)), options+": "+want)
	}
	flat := func(line string) string { return strings.Join(words(c.pbs(line)), " ") }
	contains(t, flat("qstat -rn"), "default train -- 1 2 2gb 30:00 R 00:0", " n/0*2")
	contains(t, flat("qstat -Q"), "8gpu 0 1 yes yes 1 0 0 0 0 0 Exec")
	contains(t, flat("qstat -q 8gpu"), "8gpu -- -- 01:00:00")
	contains(t, flat("qstat -B"), "tessel 0 4 1 1 1 1 0 0 Active")
	contains(t, c.pbs("qstat -f 2"), "Job Id: 2.tessel\n    Job_Name = train\n", "\n    Resource_List.select = 1:ncpus=2:mem=2gb:ngpus=1\n")
	contains(t, c.pbs("qstat -f -F dsv 2"), "Job Id: 2.tessel|Job_Name=train|")
	jobs := c.pbsJobs("1", "2")
	equal(t, *jobs["1.tessel"].Exit, 7)
	equal(t, jobs[running].Resources.Walltime, "30:00:00")
	equal(t, rows(c.pbsFails(153, "qstat 2 99", "qstat: Unknown Job Id 99.tessel").stdout), "2.tessel=R")
	c.pbsFails(35, "qstat 1", "1.tessel Job has finished")
	c.pbsFails(170, "qstat nowhere", "Unknown queue nowhere")
	c.pbsFails(2, "qstat -Z", "invalid option")
}

func TestQstatListsTheMembersOfArrays(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.qsub("-J 1-4 -l ngpus=1", `[ $PBS_ARRAY_INDEX = 1 ] || `+gate("end"))
	equal(t, id, "1[].tessel")
	c.reach("1[2]", "running")
	c.pbs("qdel 1[4].tessel")
	equal(t, rows(c.pbs("qstat")), "1[].tessel=B")
	equal(t, rows(c.pbs("qstat -t "+id)), "1[].tessel=B 1[1].tessel=X 1[2].tessel=R 1[3].tessel=Q 1[4].tessel=X")
	equal(t, rows(c.pbs("qstat 1[2-3]")), "1[2].tessel=R 1[3].tessel=Q")
	contains(t, c.pbs("qstat -p"), " 50 B ")

	// One array that is too large to list hides no other job.
	c.qsub("-h -J 1-100001", "true")
	contains(t, rows(c.pbsFails(2, "qstat -t", "2[].tessel has too many subjobs").stdout), "1[3].tessel=Q", "2[].tessel=H")
	contains(t, c.pbs("qstat -tr"), "1[2].tessel")
	equal(t, c.pbs("qstat -t -u someone"), "")
	equal(t, rows(c.pbs("qstat 2[100001]")), "2[100001].tessel=H")
}

func TestPBSCommandsActOnJobs(t *testing.T) {
	c := prepare(t, "n=1xT4")
	c.configure("[[queue]]\nname = \"devel\"")
	c.start()
	running := c.qsub("-l ngpus=1 -o out", `trap "echo USR1 >signalled" USR1; echo $TESSEL_ATTEMPT >begun$TESSEL_ATTEMPT; `+gate("end"))
	c.await("begun1")
	c.reach(running, "running")
	waiting := c.qsub("-l ngpus=1", "true")
	for _, step := range [][2]string{{"qhold", "H"}, {"qrls -h u", "Q"}, {"qalter -hu", "H"}, {"qalter -h n", "Q"}, {"qhold -h u", "H"}} {
		equal(t, c.pbs(step[0]+" "+waiting), "")
		equal(t, step[0]+rows(c.pbs("qstat 2")), step[0]+"2.tessel="+step[1])
	}
	c.pbs("qalter -N renamed -l walltime=2:00:00,ncpus=3 2")
	c.pbs("qmove devel@tessel 2")
	j := c.pbsJobs("2")[waiting]
	if j.Name != "renamed" || j.Queue != "devel" || j.Resources.Walltime != "02:00:00" || j.Resources.NCPUs != 3 || j.Resources.NGPUs != 1 {
		t.Errorf("%+v", j)
	}
	c.pbs("qsig -s SIGUSR1 1")
	c.await("signalled")
	c.pbs("qrerun 1")
	c.await("begun2")
	c.reach(running, "running")
	for line, status := range map[string]int{
		"qhold 1": 168, "qsig 2": 168, "qrerun 2": 168, "qdel 99": 153, "qalter -N x 99": 153, "qmove nowhere 2": 170,
		"qdel": 2, "qdel one": 2, "qsig -s NONE 1": 2, "qalter 2": 2, "qalter -h 1 2": 2, "qrls -h 1 2": 2, "qmove devel": 2,
	} {
		c.pbsFails(status, line, words(line)[0]+": ")
	}
	c.open("end")
	c.ok("wait", "1")
	c.pbsFails(35, "qdel 1 2", "Job has finished 1.tessel")
	equal(t, c.show("2").State, "cancelled")
	c.pbs("qdel -x 1")
	c.qsub("-h", "true")
	c.pbs("qdel all")
	equal(t, c.listed(""), "")
}

func TestPBSCommandsLeaveOtherUsersJobsAlone(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	id, other := c.as(nobody).qsub("-h -o SECRET", "true"), c.as(stranger)
	for _, line := range []string{"qdel", "qhold", "qrls", "qalter -N x", "qsig", "qrerun", "qmove default"} {
		other.pbsFails(159, line+" "+id, "Unauthorized Request")
	}
	other.pbsFails(2, "pbsnodes -o n", "operator")
	other.pbs("qdel all")
	if text := other.pbs("qstat -f " + id); strings.Contains(text, "SECRET") || !strings.Contains(text, "job_state = H") {
		t.Error(text)
	}
}

func TestPbsnodesShowsAndDrains(t *testing.T) {
	c := start(t, "a=2xT4", "b=1xP100")
	c.reach(c.qsub("-l host=a,ngpus=1", gate("end")), "running")
	contains(t, c.pbs("pbsnodes a"), "a\n     Mom = a\n", "jobs = 1.tessel/0\n", "resources_available.ngpus = 2\n", "resources_assigned.ngpus = 1\n")
	contains(t, strings.Join(words(c.pbs("pbsnodes -aSj")), " "), "1/2 1.tessel b free 0")
	c.pbs("pbsnodes -o -C fan b")
	contains(t, c.pbs("pbsnodes -l"), "offline", "fan")
	var answer struct {
		Nodes map[string]struct{ State string }
	}
	check(t, json.Unmarshal([]byte(c.pbs("pbsnodes -a -F json")), &answer))
	equal(t, answer.Nodes["a"].State+" "+answer.Nodes["b"].State, "free offline")
	c.pbs("pbsnodes -r b")
	equal(t, c.pbs("pbsnodes -l"), "")
	c.pbsFails(1, "pbsnodes c", "no node named c")
	c.pbsFails(2, "pbsnodes -o", "name the nodes")
	c.pbsFails(2, "pbsnodes -C fan b", "add -o")
}

func TestUnreachableControllerIsNeverAnEmptyList(t *testing.T) {
	c := start(t, "n=1xT4")
	c.crash("controller")
	for _, line := range []string{
		"qsub -- true", "qstat", "qstat -f", "qstat -x -f -F json 1", "qstat -u root", "qstat -Q", "qstat -B -f", "qdel 1", "qhold 1", "qrls 1",
		"qalter -N x 1", "qsig 1", "qrerun 1", "qmove default 1", "pbsnodes -a", "tessel status 1",
	} {
		equal(t, c.pbsFails(1, line, "not reachable").stdout, "")
	}
	c.fails(125, words("run -- true"), "not reachable")
	c.fails(125, words("exec 1 -- true"), "not reachable")
	c.up()
}

func TestLinksReplaceOnlyTheirOwn(t *testing.T) {
	c := prepare(t)
	c.ok("links", "own")
	c.ok("links", "own")
	contains(t, c.quietly(c.program(filepath.Join(c.work, "own/qstat"), "--version")), "pbs_version = ")
	c.write("qdel", "another scheduler's")
	c.fails(2, words("links ."), "is not Tessel's")
	equal(t, c.read("qdel")+c.read("qsub"), "another scheduler's")
}

func TestPBSJobHasATMPDIROfItsOwn(t *testing.T) {
	c := start(t, "n=1xT4")
	c = c.as(map[bool]*syscall.Credential{true: nobody}[os.Geteuid() == 0])
	c.write("job.sh", "#!/bin/sh\nmkdir -p $TMPDIR/a/b && chmod 500 $TMPDIR/a && stat -c '%a %n' $TMPDIR >where\n")
	c.env = append(c.env, "TMPDIR="+c.work)
	c.ok("qsub", "-V", "-d", c.work, "-W", "block=true", "job.sh")
	mode, folder, _ := strings.Cut(c.await("where"), " ")
	if mode != "700" || folder == c.work {
		t.Errorf("TMPDIR is %s, with mode %s", folder, mode)
	}
	until(t, "it is deleted", func() bool {
		_, err := os.Stat(folder)
		return os.IsNotExist(err)
	})
}
