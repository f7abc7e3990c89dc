package slurmout

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// Association is a row of sacctmgr or sshare: an account, a user, or a user in an account.
type Association struct {
	Account, User, DefaultAccount string
	// Indent shows its depth in sshare's tree.
	Indent   string
	Standing rank.ShareUsage
}

func associationField(title, aliases string, width int, value func(*Association) string) *fields.Field[*Association] {
	return &fields.Field[*Association]{Names: aliases, Title: title, Width: width, Value: value}
}

func (a *Association) share() string { return fmt.Sprint(cmp.Or(a.Standing.Weight, policy.Weight(1))) }

// AssociationFields are those of sacctmgr. Limits are empty, since Tessel's are not those of an association.
func AssociationFields() fields.Table[*Association] {
	account, constant := func(a *Association) string { return a.Account }, fields.Constant[*Association]
	return append(fields.Table[*Association]{
		associationField("Account", "account acct", 10, account),
		associationField("User", "user", 10, func(a *Association) string { return a.User }),
		associationField("Cluster", "cluster", 10, constant(job.Server)),
		associationField("Def Acct", "defaultaccount", 10, func(a *Association) string { return a.DefaultAccount }),
		associationField("Share", "shares fairshare", 9, (*Association).share),
		associationField("QOS", "qos qoslevel", 20, constant("normal")),
		associationField("Def QOS", "defaultqos", 9, constant("")),
		associationField("Name", "name", 10, constant("normal")),
		associationField("Descr", "description", 20, account),
		associationField("Org", "organization", 20, account),
		associationField("Admin", "adminlevel", 9, constant("None")),
	}, emptyFields[*Association](`Partition:10 Priority:10 GrpJobs:7 GrpTRES:13 GrpSubmit:9 GrpWall:11 GrpTRESMins:13 MaxJobs:7 MaxTRES:13
		MaxTRESPerNode:14 MaxSubmit:9 MaxWall:11 MaxTRESMins:13 GrpTRESRunMin:13 MaxTRESPU:13 MaxJobsPU:9 MaxSubmitPU:11 Flags:20`)...)
}

// ShareFields are those of sshare. Usage is in GPU-seconds.
func ShareFields() fields.Table[*Association] {
	part := func(of func(*rank.ShareUsage) float64) func(*Association) string {
		return func(a *Association) string { return fmt.Sprintf("%.6f", of(&a.Standing)) }
	}
	used := part(func(s *rank.ShareUsage) float64 { return s.Used })
	return append(fields.Table[*Association]{
		associationField("Account", "account", -20, func(a *Association) string { return a.Indent + a.Account }),
		associationField("User", "user", 10, func(a *Association) string { return a.User }),
		associationField("Cluster", "cluster", 10, fields.Constant[*Association](job.Server)),
		associationField("RawShares", "rawshares", 10, (*Association).share),
		associationField("NormShares", "normshares", 11, part(func(s *rank.ShareUsage) float64 { return s.Due })),
		associationField("RawUsage", "rawusage", 11, func(a *Association) string { return fmt.Sprintf("%.0f", math.Round(float64(a.Standing.Use))) }),
		associationField("NormUsage", "normusage", 11, used),
		associationField("EffectvUsage", "effectvusage", 13, used),
		associationField("FairShare", "fairshare", 10, part(func(s *rank.ShareUsage) float64 { return s.Factor })),
	}, emptyFields[*Association]("Partition:12 LevelFS:10 GrpTRESMins:30 GrpTRESRaw:30 TRESRunMins:30")...)
}
