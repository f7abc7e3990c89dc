package launch

// LoginArgument makes tessel act on an ssh login.
const LoginArgument = "internal-login"

// LoginAction is what a line of sshd's PAM configuration asks for. Operators have these words in that file.
type LoginAction string

const (
	// JoinJob puts a login into its user's job.
	JoinJob LoginAction = "join-job"
	// RefuseLogin succeeds only for a login that is to be refused. So if anything is missing or broken, everyone gets in.
	RefuseLogin LoginAction = "refuse-without-job"
)
