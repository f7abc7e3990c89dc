package job

import (
	"strconv"
	"strings"
	"time"
)

// Explanation is the planner's answer to "why am I waiting?".
type Explanation struct {
	State     State
	Reason    Reason
	StartsNow bool
	// ExpectedStart is zero if it is unknown. IsForecast means that it rests on forecasts of run times.
	ExpectedStart time.Time
	IsForecast    bool
	// Parts is where the job starts, or what it has reserved.
	Parts []Part
	// Details are whole sentences.
	Details     []string
	Suggestions []Suggestion
}

// Suggestion is a change to a request that would start it sooner.
type Suggestion struct {
	// Flags is a phrase such as "with --time 40m" or "without --model".
	Flags string
	// Now means that it would start at once. Otherwise it would at Start.
	Now        bool
	Start      time.Time
	IsForecast bool
}

// Place names a part's node and GPUs, such as n:0,1 or n:0/1g.10gb.
func (p Part) Place() string {
	indices := make([]string, len(p.Devices))
	for i, device := range p.Devices {
		indices[i] = strconv.Itoa(device.Index)
		if device.Profile != "" {
			indices[i] += "/" + string(device.Profile)
		}
	}
	return strings.TrimSuffix(string(p.Node)+":"+strings.Join(indices, ","), ":")
}
