package submit

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/torchrun"
)

var errOwnDevices = errors.New("CUDA_VISIBLE_DEVICES is set by the node, to the job's own GPUs; ask for those with --gpus")

// inherited reports whether a variable describes the caller's own GPUs, job or terminal multiplexer.
func inherited(name string) bool {
	return slices.Contains([]string{
		"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES",
		"HIP_VISIBLE_DEVICES", "TMUX", "TMUX_PANE", "STY", "TESSEL_JOB_ID", "TESSEL_GPUS", "TESSEL_GPU_UUIDS", "TESSEL_GPU_MEM_BYTES",
		"TESSEL_PORT", "TESSEL_END_TIME", "TESSEL_TASK_SOCKET", "TESSEL_STEP_ID", "TESSEL_EACH_NODE", "PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_JOBID", "TESSEL_SIM_ROOT",
	}, name) || slices.ContainsFunc([]string{
		"CUDA_MPS_", "TESSEL_ATTEMPT", "TESSEL_ARRAY_", "TESSEL_NODE",
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// withoutEnclosingJob takes what describes the caller's own job out of its environment.
func withoutEnclosingJob(env job.Environment) job.Environment {
	env = env.Keep(func(name string) bool { return !dialect.IsOwnVariable(name, env) })
	// That job's own temporary folder is deleted when it ends.
	if id, err := job.ParseID(env.Get("TESSEL_JOB_ID")); err == nil {
		env = env.Keep(func(name string) bool {
			isTemporary := slices.Contains([]string{"TMPDIR", "TMP", "TEMP"}, name)
			return !isTemporary || !strings.Contains(env.Get(name), "/tessel."+id.Word()+".")
		})
	}
	return torchrun.ForNewJob(env).WithoutNoted(job.OwnDefaults)
}

// ForTask gives those of a caller's variables that a task may have in a job that the caller is outside of.
func ForTask(env job.Environment) job.Environment {
	return dialect.WithoutCommands(withoutEnclosingJob(env).Keep(func(name string) bool { return !inherited(name) }), env)
}

// environment gives the job's variables, and those of them that were set by hand. The usual choice counts if the
// script made none.
func (d *Draft) environment(caller *Caller, usual script.Export) (env job.Environment, byHand []job.Raw, err error) {
	given := dialect.AtSubmission(&d.Request, script.Caller{Host: caller.Host, Folder: caller.Folder, Env: caller.Env})
	derived := d.Derived()
	for _, variable := range slices.Concat(derived, d.Variables) {
		if !strings.Contains(variable, "=") {
			value, set := caller.Env.Lookup(variable)
			if !set {
				continue
			}
			variable += "=" + value
		}
		given = append(given, variable)
		byHand = append(byHand, job.Raw(variable))
	}
	env = slices.Clone(caller.Env)
	if cmp.Or(d.Export, usual) == script.ExportNone {
		env = env.Keep(func(name string) bool { return ofLogin(name, d.Request.Interactive) })
	}
	env = withoutEnclosingJob(env).Keep(func(name string) bool { return !inherited(name) })
	for _, variable := range given {
		if strings.HasPrefix(variable, "CUDA_VISIBLE_DEVICES=") {
			return nil, nil, errOwnDevices
		}
		env = env.With(variable)
	}
	env = dialect.WithoutCommands(env, caller.Env)
	// A derived variable such as OMP_NUM_THREADS is noted, so that a job submitted from this one does not inherit it.
	// One that the user has set again is left as the user's.
	own := slices.DeleteFunc(derived, func(variable string) bool {
		return dialect.IsOwnVariable(variable, nil) || !slices.Contains(env, job.Raw(variable))
	})
	return env.WithNoted(job.OwnDefaults, own...), byHand, nil
}

// ofLogin holds for the variables that a job would have from the login shell that PBS starts it in.
func ofLogin(name string, interactive bool) bool {
	return slices.Contains([]string{"HOME", "USER", "LOGNAME", "SHELL", "PATH", "LANG", "TZ", "MODULEPATH", "MODULESHOME"}, name) || interactive && name == "TERM" ||
		slices.ContainsFunc([]string{"LC_", "LMOD_", "MODULES_", "BASH_FUNC_module", "BASH_FUNC__module", "BASH_FUNC_ml"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// withPlaceholders names those of some variables whose values have braces.
func withPlaceholders[T ~string](variables []T) (names []job.Raw) {
	for _, variable := range variables {
		if name, value, _ := strings.Cut(string(variable), "="); strings.Contains(value, "{") {
			names = append(names, job.Raw(name))
		}
	}
	return names
}
