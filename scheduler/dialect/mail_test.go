package dialect_test

import "testing"

func TestMailOptionsAskForMessages(t *testing.T) {
	checkRequests(t, "#SBATCH", map[string]string{
		"--mail-type=END,FAIL --mail-user=a@example.org": "notify=end,fail mail-to=a@example.org", "--mail-type=ALL": "notify=start,end,fail", "--mail-type=NONE": "",
	})
	checkRequests(t, "#PBS", map[string]string{"-m abe -M a@example.org": "notify=fail,start,end mail-to=a@example.org", "-m n": ""})
	checkRequests(t, "#BSUB", map[string]string{"-B -N -u a@example.org": "notify=start,end mail-to=a@example.org"})
	checkRequests(t, "#$", map[string]string{"-m be -M a@example.org": "notify=start,end mail-to=a@example.org"})
}
