package dialect_test

import "testing"

func TestEachDialectsLicensesAreRead(t *testing.T) {
	checkRequests(t, "#SBATCH", map[string]string{"--licenses=matlab:2,Nuke": "licenses=matlab:2,nuke", "-L ansys@db*3": "licenses=ansys@db:3"})
	checkRequests(t, "#PBS", map[string]string{
		"-l select=1:abaqus_lic=5": "licenses=abaqus_lic:5", "-l software=ansys+2": "licenses=ansys:2", "-l redshift=2": "licenses=redshift:2",
	})
	checkRequests(t, "#BSUB", map[string]string{"-R rusage[matlab_lic=1]": "licenses=matlab_lic"})
	checkRequests(t, "#$", map[string]string{"-l matlab=1": "licenses=matlab"})
	checkRefusals(t, "#SBATCH", map[string]string{"-L a|b": "with commas", "-L a:0": "not a count"})
}

func TestRangesBecomeSizes(t *testing.T) {
	checkRequests(t, "#SBATCH", map[string]string{
		"-N 2-4": "nodes=4 sizes=4nodes,3nodes,2nodes", "-N 1-5:4": "nodes=5 sizes=5nodes,1node", "-N 2-4 -n 4": "nodes=2 cpus=2",
	})
	checkRequests(t, "#BSUB", map[string]string{
		"-n 2,4 -gpu num=1/task -R rusage[mem=1GB]":     "gpus=4 cpus=4 mem=4G sizes=4GPUs,3GPUs,2GPUs",
		"-n 4,8 -R span[ptile=4]":                       "nodes=2 cpus=4 sizes=2nodes,1node",
		"-R rusage[ngpus_physical=8||ngpus_physical=4]": "gpus=8 sizes=8GPUs,4GPUs",
	})
}
