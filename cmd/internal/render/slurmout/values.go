// Package slurmout words jobs, nodes and accounts as Slurm's commands do.
package slurmout

import (
	"cmp"
	"fmt"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Version is what the commands claim to be. From 23.11 on, Open MPI and torchx would use what Tessel lacks.
const Version = "23.02.0"

// null is Slurm's word for text that is not set.
const null = "(null)"

func orNull(text string) string { return cmp.Or(text, null) }

func splitDuration(d time.Duration) (days, hours, minutes, seconds int) {
	total := int(max(d, 0) / time.Second)
	return total / 86400, total / 3600 % 24, total / 60 % 60, total % 60
}

// clock is a length as sacct and scontrol write it.
func clock(d time.Duration) string {
	days, hours, minutes, seconds := splitDuration(d)
	if days > 0 {
		return fmt.Sprintf("%d-%02d:%02d:%02d", days, hours, minutes, seconds)
	}
	return fmt.Sprintf("%02d:%02d:%02d", hours, minutes, seconds)
}

// shortClock is a length as squeue and sinfo write it.
func shortClock(d time.Duration) string {
	switch days, hours, minutes, seconds := splitDuration(d); {
	case d < time.Second:
		return "0:00"
	case days > 0:
		return clock(d)
	case hours > 0:
		return fmt.Sprintf("%d:%02d:%02d", hours, minutes, seconds)
	default:
		return fmt.Sprintf("%d:%02d", minutes, seconds)
	}
}

// limit writes a time limit, which is 0 for none.
func limit(d time.Duration, format func(time.Duration) string, none string) string {
	if d == 0 {
		return none
	}
	return format(d)
}

// Moment writes a time, or a word for the zero one.
func Moment(at time.Time, unknown string) string {
	if at.IsZero() {
		return unknown
	}
	return at.Local().Format("2006-01-02T15:04:05")
}

// Units says how to write sizes. It is 0 for the largest unit whose half divides a size, and otherwise a letter from K to P.
type Units byte

const unitLetters = "KMGTP"

func (u Units) format(size inventory.Bytes) string {
	if size == 0 {
		return "0"
	}
	kibibytes, unit := int64((size+inventory.KiB-1)/inventory.KiB), 0
	if wanted := strings.IndexByte(unitLetters, byte(u)); wanted >= 0 {
		return strings.TrimSuffix(fmt.Sprintf("%.2f", float64(kibibytes)/float64(int64(1)<<(10*wanted))), ".00") + string(u)
	}
	for ; kibibytes%1024 == 0 && unit < len(unitLetters)-1; unit++ {
		kibibytes /= 1024
	}
	if kibibytes > 1024 && kibibytes%512 == 0 && unit < len(unitLetters)-1 {
		return Units(unitLetters[unit+1]).format(size)
	}
	return fmt.Sprint(kibibytes, unitLetters[unit:unit+1])
}

func bit(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

// groupNames spares a directory server a question for each job.
type groupNames map[job.GID]string

func (g groupNames) of(gid job.GID) string {
	if _, known := g[gid]; !known {
		g[gid] = strconv.FormatUint(uint64(gid), 10)
		if group, err := user.LookupGroupId(g[gid]); err == nil {
			g[gid] = group.Name
		}
	}
	return g[gid]
}
