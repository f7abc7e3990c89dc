package devfs

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Caps maps the names of MIG capabilities to their nodes. It lists every one that could exist.
type Caps map[string]Node

// Caps reads the driver's table. It is the same for as long as the module is loaded.
func (r Root) Caps(m Majors) (Caps, error) {
	text, err := os.ReadFile(r.Path("proc/driver/nvidia-caps/mig-minors"))
	if err != nil {
		return nil, err
	}
	major, loaded := m["nvidia-caps"]
	if !loaded {
		return nil, fmt.Errorf("%s lists no nvidia-caps", r.Path("proc/devices"))
	}
	caps := Caps{}
	for line := range strings.Lines(string(text)) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		if minor, err := strconv.ParseUint(digits, 10, 32); err == nil {
			// The settings of gpu0/gi1/access are in gpu0/mig/gi1/access.
			settings := r.Path("proc/driver/nvidia/capabilities", strings.Replace(name, "/", "/mig/", 1))
			caps[name] = Node{Path: r.Path("dev/nvidia-caps", "nvidia-cap"+digits), Number: Number{major, Minor(minor)}, settings: settings}
		}
	}
	return caps, nil
}

// Of gives the two nodes that open an instance, by its card's minor and the driver's ids for it.
func (c Caps) Of(card Minor, gpuInstance, computeInstance int) ([]Node, error) {
	prefix := fmt.Sprintf("gpu%d/gi%d", card, gpuInstance)
	outer, hasOuter := c[prefix+"/access"]
	inner, hasInner := c[fmt.Sprintf("%s/ci%d/access", prefix, computeInstance)]
	if !hasOuter || !hasInner {
		return nil, fmt.Errorf("the driver lists no capability for %s/ci%d", prefix, computeInstance)
	}
	return []Node{outer, inner}, nil
}
