# A login shell sets PATH afresh. Inside a job that was written for another scheduler, this puts Tessel's commands back at its front.
for tessel_commands in "${TESSEL_PBS_BIN:-}" "${TESSEL_LSF_BIN:-}" "${TESSEL_SLURM_BIN:-}"; do
	if [ -n "$tessel_commands" ]; then
		PATH=$tessel_commands:$PATH
	fi
done
unset tessel_commands
