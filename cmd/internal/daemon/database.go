package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tessel-scheduler/tessel/accounting/store"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/enforce/process"
)

// Root never opens a database that the package's controller owns. It has a helper do so as that user.

func needsHelper(in instance.Instance) bool {
	_, given := in.ControllerUser()
	return given && os.Geteuid() == 0
}

func asController(in instance.Instance, role process.Role, input string, output io.Writer) error {
	var state syscall.Stat_t
	if err := errors.Join(syscall.Lstat(in.Path("state"), &state), launch.SealDescriptors()); err != nil {
		return err
	}
	var stderr strings.Builder
	helper := process.Self(role, in.Folder)
	helper.Env = append(helper.Env, slices.DeleteFunc(os.Environ(), func(variable string) bool { return !strings.HasPrefix(variable, "PG") })...)
	helper.Stdin, helper.Stdout, helper.Stderr = strings.NewReader(input), output, &stderr
	helper.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: state.Uid, Gid: state.Gid}}
	if err := helper.Run(); err == nil || stderr.Len() == 0 {
		return err
	}
	return errors.New(strings.TrimSpace(stderr.String()))
}

// Backup copies the database to a new file.
func Backup(ctx context.Context, in instance.Instance, to string) error {
	if !needsHelper(in) {
		return backUp(ctx, in, to)
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(asController(in, process.Backup, "", file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return nil
}

// backUp copies the instance's database. A SQLite file is copied without reading the configuration, which may be broken.
func backUp(ctx context.Context, in instance.Instance, to string) error {
	if store.Holds(in.Database()) {
		return store.Backup(ctx, in.Database(), to)
	}
	setup, setupErr := LoadSetup(in)
	config, err := LoadConfig(in, setup.Config)
	err = cmp.Or(setupErr, err)
	switch {
	case err != nil:
		return err
	case config.Store.URL != "":
		return store.BackupURL(ctx, string(config.Store.URL), to)
	case in.Joined():
		return errors.New("this machine has no database; run it on the controller's")
	}
	return store.Backup(ctx, in.Database(), to)
}

// printBackup runs in the helper process. SQLite writes a backup only to a path, so it uses a temporary file beside the database.
func printBackup(folder string) error {
	in, err := instance.Find(folder)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(in.Path("state"), "backup-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "copy")
	if err := backUp(context.Background(), in, path); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(os.Stdout, file)
	return err
}

// MoveStore copies the instance into PostgreSQL.
func MoveStore(ctx context.Context, in instance.Instance, url string) error {
	if Packaged(in) && !UnitOf(instance.Controller).Status().Stopped {
		return fmt.Errorf("a controller is running on %s; `tessel down` stops it", in.Folder)
	}
	in, err := in.Prepare()
	if err != nil {
		return err
	}
	// These two locks ensure that no controller runs now, and that none starts during the move.
	releaseUpDown, err := in.LockUpDown()
	if err != nil {
		return err
	}
	defer releaseUpDown()
	ctx, release, err := in.Lock(ctx, instance.Controller)
	if err != nil {
		return err
	}
	defer release()
	if needsHelper(in) {
		return asController(in, process.MoveStore, url, nil)
	}
	return store.Move(ctx, in.Database(), url)
}

// moveStoreTo runs in the helper process. The URL may hold a password, so it comes on standard input.
func moveStoreTo(folder string) error {
	url, readErr := io.ReadAll(os.Stdin)
	in, err := instance.Find(folder)
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	return store.Move(context.Background(), in.Database(), string(url))
}
