package fence

import (
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

// drmNumbers lists the DRM nodes of all cards. They share a major with other makers', so they are denied one by one.
func drmNumbers(roots ...devfs.Root) (numbers []devfs.Number) {
	for _, root := range roots {
		for _, address := range root.BoundAddresses() {
			for _, node := range root.DRMNodes(address) {
				numbers = append(numbers, node.Number)
			}
		}
	}
	return numbers
}

// drmList caches the DRM nodes for a second. A job that misses a new node is no worse off than if it had started a second earlier.
type drmList struct {
	mutex  sync.Mutex
	known  []devfs.Number
	readAt time.Time
}

func (d *drmList) numbers(roots []devfs.Root) []devfs.Number {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if time.Since(d.readAt) > time.Second {
		d.known, d.readAt = drmNumbers(roots...), time.Now()
	}
	return d.known
}
