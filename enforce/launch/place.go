package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// enter enters the folder and opens the output. It gives the folder that it took instead, if any.
func (p *Place) enter() (fallbackFolder string, err error) {
	switch err := unix.Chdir(string(p.Folder)); {
	case err == nil:
	case !errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("cannot enter the folder %s: %w", p.Folder, err)
	case len(p.Homes) == 0:
		return "", fmt.Errorf("cannot enter the folder %s: node %s has no such folder; submit from one that it has, or name other nodes with --on", p.Folder, p.Node)
	default:
		fallbackFolder = p.enterHome()
		printError(fmt.Sprintf("node %s has no folder %s, so this runs in %s", p.Node, p.Folder, fallbackFolder))
	}
	if p.Output == nil {
		return fallbackFolder, nil
	}
	return fallbackFolder, p.Output.redirect()
}

func (p *Place) enterHome() string {
	for _, home := range p.Homes {
		if filepath.IsAbs(string(home)) && unix.Chdir(string(home)) == nil {
			return string(home)
		}
	}
	return "/" // The helper began there.
}
