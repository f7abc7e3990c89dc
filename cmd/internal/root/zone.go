package root

import (
	"os"
	"strings"
	"time"
)

// unknownZone is the name of the time in a zone whose rule Go cannot read.
const unknownZone = "?"

// adoptPOSIXZone makes a TZ such as JST-9 or CET-1CEST,M3.5.0,M10.5.0/3 the local zone. Go would take it for UTC.
func adoptPOSIXZone() {
	rule := strings.TrimPrefix(os.Getenv("TZ"), ":")
	if rule == "" || rule == "UTC" || time.Local.String() != "UTC" {
		return
	}
	// Go does read such a rule at the end of a zone's file, so this is a file with no transitions, and that rule.
	const header = "TZif2" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	const counts = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x01" + "\x00\x00\x00\x02"
	const block = header + counts + "\x00\x00\x00\x00\x00\x00" + unknownZone + "\x00"
	if zone, err := time.LoadLocationFromTZData(rule, []byte(block+block+"\n"+rule+"\n")); err == nil {
		if name, _ := time.Now().In(zone).Zone(); name != unknownZone {
			time.Local = zone
		}
	}
}
