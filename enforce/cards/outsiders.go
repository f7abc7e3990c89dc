package cards

import (
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
)

type outsider struct {
	inventory.Outsider
	// instance is the MIG instance that the process uses, if any.
	instance inventory.UUID
}

// desktopClient is the most that a program drawing on a desktop may hold, and not count as a render.
const desktopClient = 2 * inventory.GiB

// isDisplayServer takes the kernel's name for a process, which it cuts at 15 letters.
func isDisplayServer(command string) bool {
	return strings.HasPrefix(command, "kwin") || slices.Contains([]string{
		"X", "Xorg", "Xwayland", "gnome-shell", "mutter", "sway", "weston", "Hyprland", "cosmic-comp", "gamescope", "labwc", "niri",
	}, command)
}

// identify leaves out a pid that no process has: the driver's lists can be stale or garbled.
func identify(processes []inventory.Process, card *state) (outsiders []outsider) {
	var small []bool
	for _, p := range processes {
		if !process.Alive(p.PID) {
			continue
		}
		o := outsider{Outsider: inventory.Outsider{PID: p.PID}}
		uid, command := process.Identity(p.PID)
		if i := slices.IndexFunc(card.outsiders, func(old outsider) bool { return old.PID == p.PID }); i >= 0 {
			o.User = card.outsiders[i].User // A directory server is asked only once.
		} else if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
			o.User = account.Username
		} else {
			o.User = "uid " + strconv.Itoa(uid)
		}
		// Any program can take a display server's name, and a real display server can leak memory, so check the size too.
		modest := p.Memory == nil || *p.Memory < max(desktopClient, card.Memory/4)
		o.Command, o.Desktop = command, modest && isDisplayServer(command)
		if uid < 0 {
			o.User, o.Command = "unknown user", "hidden"
		}
		for _, slot := range card.Slots {
			for _, device := range slot.Devices {
				if slot.ID == p.GPUInstance && device.ID == p.ComputeInstance {
					o.instance = device.UUID
				}
			}
		}
		outsiders, small = append(outsiders, o), append(small, p.Graphics && (p.Memory == nil || *p.Memory < desktopClient))
	}
	if slices.ContainsFunc(outsiders, func(o outsider) bool { return o.Desktop }) {
		for i := range outsiders {
			outsiders[i].Desktop = outsiders[i].Desktop || small[i]
		}
	}
	slices.SortFunc(outsiders, func(a, b outsider) int { return int(a.PID - b.PID) })
	return outsiders
}
