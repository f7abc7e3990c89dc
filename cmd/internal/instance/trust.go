package instance

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const maxLinks = 40

// CheckTrust refuses a path that a user other than root and the caller could replace. It follows
// links as the kernel does, and checks each step. The end of the path need not exist.
func CheckTrust(path string) error {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	at, rest := "/", strings.Split(absolute, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		if cause := whyReplaceable(next, info); cause != "" {
			return fmt.Errorf("will not use %s, since another user could replace it: %s", path, cause)
		}
		if info.Mode().Type() != fs.ModeSymlink {
			at = next
			continue
		}
		target, err := os.Readlink(next)
		links++
		if err != nil || links > maxLinks {
			return errors.Join(err, fmt.Errorf("cannot follow the link %s", next))
		}
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return nil
}

func whyReplaceable(path string, info fs.FileInfo) string {
	owner, mode := ownerOf(info), info.Mode()
	switch {
	case owner != 0 && int(owner) != os.Geteuid():
		return fmt.Sprintf("%s belongs to uid %d; use a path that only you and root control", path, owner)
	// In a sticky folder such as /tmp, only an entry's owner can replace it.
	case mode.Type() == fs.ModeSymlink || mode.IsDir() && mode&fs.ModeSticky != 0:
		return ""
	case mode.Perm()&0o002 != 0, mode.Perm()&0o020 != 0 && !isOwnersGroup(info):
		return fmt.Sprintf("others can write to %s; run chmod go-w on it", path)
	default:
		return ""
	}
}

// isOwnersGroup recognises a user's private group, which many systems combine with a umask of 002.
func isOwnersGroup(info fs.FileInfo) bool {
	gid := strconv.FormatUint(uint64(info.Sys().(*syscall.Stat_t).Gid), 10) //nolint:forcetypeassert // Always so on Linux.
	owner, ownerErr := user.LookupId(strconv.FormatUint(uint64(ownerOf(info)), 10))
	group, groupErr := user.LookupGroupId(gid)
	return ownerOf(info) != 0 && ownerErr == nil && groupErr == nil && owner.Gid == gid && group.Name == owner.Username
}

// checkLocal refuses filesystems on which locks and SQLite's shared memory cannot be relied on.
func checkLocal(folder string) error {
	var stat unix.Statfs_t
	for path := folder; unix.Statfs(path, &stat) != nil && path != "/"; {
		path = filepath.Dir(path)
	}
	if kind, remote := networkFilesystem(uint32(stat.Type)); remote {
		return fmt.Errorf("%s is on a network filesystem (%s), where Tessel's state would not be safe; "+
			"name a folder on a local disk with --dir or %s", folder, kind, Variable)
	}
	return nil
}

func networkFilesystem(magic uint32) (string, bool) {
	kind, remote := map[uint32]string{
		unix.NFS_SUPER_MAGIC: "NFS", unix.SMB_SUPER_MAGIC: "SMB", unix.SMB2_SUPER_MAGIC: "SMB", unix.CIFS_SUPER_MAGIC: "SMB",
		unix.CEPH_SUPER_MAGIC: "Ceph", unix.AFS_SUPER_MAGIC: "AFS", unix.AFS_FS_MAGIC: "AFS", unix.V9FS_MAGIC: "9P",
		unix.OCFS2_SUPER_MAGIC: "OCFS2", unix.FUSE_SUPER_MAGIC: "FUSE",
		0x0bd00bd0: "Lustre", 0x47504653: "GPFS", 0x19830326: "BeeGFS", 0x01161970: "GFS2", 0xaad7aaea: "PanFS", 0x18031977: "Weka",
	}[magic]
	return kind, remote
}
