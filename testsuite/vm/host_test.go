package vm

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	image = "../../bin/vm"
	// passed is the guest's last line, since no exit status comes out of it.
	passed = "ALL PASSED IN THE GUEST"
)

func TestPackage(t *testing.T) {
	if os.Getenv("TESSEL_TEST_VM") == "" {
		t.Skip("`make test-vm` runs it")
	}
	share := makeShare(t)
	const notUnified = "systemd.unified_cgroup_hierarchy=0 SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1"
	for mode, options := range map[string]string{"v2": "", "hybrid": notUnified, "v1": notUnified + " systemd.legacy_systemd_cgroup_controller=1"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			boot(t, share, options+" "+modeOption+mode)
		})
	}
}

func makeShare(t *testing.T) string {
	t.Helper()
	packages, _ := filepath.Glob("../../dist/tessel_*.deb")
	self, err := os.Executable()
	if len(packages) != 1 || err != nil {
		t.Fatal("there must be one .deb in dist/:", packages, err)
	}
	// The upgrade is the same package with a higher version, and a binary that can be told from the first.
	const script = `set -e; cd "$1"; mkdir -m 755 share
		dpkg-deb --raw-extract "$2" package
		dpkg-deb -Znone --build package share/first.deb
		install -m 755 package/usr/bin/tessel share/tessel
		sed -i 's/^Version: .*/&+next/' package/DEBIAN/control
		echo next >>package/usr/bin/tessel
		dpkg-deb -Znone --build package share/next.deb
		install -m 755 "$3" share/vm.test
		cp "${2%/*}"/tessel-*.rpm share/tessel.rpm
		gzip -dc "${2%/*}"/tessel-*.tar.gz >share/tessel.tar
		mke2fs -q -t ext4 -d share share.img 512M`
	folder := t.TempDir()
	deb, _ := filepath.Abs(packages[0])
	if out, err := exec.Command("sh", "-c", script, "sh", folder, deb, self).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return filepath.Join(folder, "share.img")
}

// boot emulates the processor, since KVM is often missing or broken on a machine that is itself virtual.
// While the guest is busy its clock counts instructions, so a slow or loaded host trips none of its timeouts,
// and its daemons' periodic work does not crowd out the rest.
func boot(t *testing.T, share, options string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
	defer cancel()
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64", "-accel", "tcg", "-icount", "shift=0",
		"-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand", "-smp", "1", "-m", "1024",
		"-nodefaults", "-display", "none", "-serial", "stdio", "-kernel", image+"/kernel",
		"-append", "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet no_timer_check systemd.show_status=error mitigations=off cryptomgr.notests "+options,
		"-drive", "id=root,if=none,format=raw,snapshot=on,file="+image+"/disk", "-drive", "id=share,if=none,format=raw,snapshot=on,file="+share,
		"-device", "nvme,serial=disks", "-device", "nvme-ns,drive=root,nsid=1", "-device", "nvme-ns,drive=share,nsid=2")
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	console, err := qemu.StdoutPipe()
	qemu.Stderr = qemu.Stdout
	if err == nil {
		err = qemu.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	good, began := false, time.Now()
	for lines := bufio.NewScanner(console); lines.Scan(); {
		line := strings.TrimRight(lines.Text(), "\r")
		good = good || strings.HasSuffix(line, passed)
		if good || strings.Contains(line, "Kernel panic") {
			cancel()
		}
		fmt.Printf("%s %4.0fs  %s\n", t.Name(), time.Since(began).Seconds(), line)
	}
	if err := qemu.Wait(); !good {
		t.Error("the guest did not pass;", err)
	}
}
