package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/configs"
)

// Setup is what up or join was last asked for, so that a bare up starts the same again.
type Setup struct {
	Config string `json:"config,omitempty"`
	// Listen is used only if the configuration names no address.
	Listen configs.Address `json:"listen,omitempty"`
	Nodes  []Node          `json:"nodes"`
}

// NoListening takes back an earlier Listen.
const NoListening configs.Address = "off"

const setupFile = "up.json"

// LoadSetup is empty for a new instance.
func LoadSetup(in instance.Instance) (setup Setup, err error) {
	text, err := os.ReadFile(in.Path(setupFile))
	if errors.Is(err, fs.ErrNotExist) {
		return setup, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &setup)
	}
	if err != nil {
		return setup, fmt.Errorf("cannot read %s: %w; delete it, and give `tessel up` its flags again", in.Path(setupFile), err)
	}
	return setup, nil
}

func (s Setup) save(in instance.Instance) error {
	text, err := json.Marshal(s)
	if old, _ := os.ReadFile(in.Path(setupFile)); err != nil || string(old) == string(text) {
		return err
	}
	return replaceFile(in.Path(setupFile), text, 0o644)
}

// replaceFile leaves the old text or the new, whenever the power fails.
func replaceFile(path string, text []byte, mode fs.FileMode) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(text)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(file.Name(), path), folder.Sync(), folder.Close())
}
