package render

import "github.com/tessel-scheduler/tessel/scheduler/slurmconf"

// ImportJSON is what `import slurm` gives.
type ImportJSON struct {
	Config       string         `json:"config"`
	Untranslated []omissionJSON `json:"untranslated"`
	Unneeded     []string       `json:"unneeded"`
}

type omissionJSON struct {
	Place   *string `json:"place"`
	Setting string  `json:"setting"`
	Reason  string  `json:"reason"`
}

// ImportOf takes a translation and its text.
func ImportOf(config string, translation *slurmconf.Translation) ImportJSON {
	out := ImportJSON{Config: config, Untranslated: []omissionJSON{}, Unneeded: append([]string{}, translation.Unneeded...)}
	for _, omission := range translation.Untranslated {
		out.Untranslated = append(out.Untranslated, omissionJSON{Place: known(omission.Place), Setting: omission.Setting, Reason: omission.Reason})
	}
	return out
}
