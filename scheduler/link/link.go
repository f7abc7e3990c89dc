// Package link holds the messages between the controller and a node's shim.
//
// Any message may repeat. Each connection opens with a full Report, which is sent again every few
// seconds, and the controller mends whatever differs; so a lost message costs only time.
package link

import (
	"time"
)

const (
	// ReportEvery is how often a shim sends a full report, which is also its heartbeat.
	ReportEvery = 3 * time.Second
	// SilentAfter is how long the controller waits for one before it calls the node's state unknown.
	SilentAfter = 20 * time.Second
)

// Epoch rises each time a controller takes charge. A shim ignores orders from an earlier one.
type Epoch int64

// Connection numbers a node's link to one controller, from 1. A later one replaces an earlier.
type Connection uint64

// Incarnation changes when a node may have forgotten its attempts: at a reboot, or with a new state folder.
type Incarnation string
