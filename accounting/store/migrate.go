package store

import (
	"embed"
	"fmt"
	"path"
)

// Each file's name begins with the format that the file makes. A released file never changes.
//
//go:embed migrations
var migrationFiles embed.FS

// format is the version of a database's schema. An empty database has format 0.
type format int

// migrations take one engine's database to the latest format.
type migrations struct {
	// baseline is the oldest format that a release stored.
	baseline format
	// steps begins with the SQL that takes an empty database to the baseline. Each later step adds one to the format.
	steps []string
}

func sqliteMigrations() migrations   { return migrationsIn("migrations/sqlite", 3) }
func postgresMigrations() migrations { return migrationsIn("migrations/postgres", 1) }

func migrationsIn(folder string, baseline format) migrations {
	m := migrations{baseline: baseline}
	entries, _ := migrationFiles.ReadDir(folder) // Embedded, so reading cannot fail.
	for _, entry := range entries {
		text, _ := migrationFiles.ReadFile(path.Join(folder, entry.Name()))
		m.steps = append(m.steps, string(text))
	}
	return m
}

func (m migrations) latest() format { return m.baseline + format(len(m.steps)-1) }

// checkFormat refuses a database that these migrations cannot bring up to date.
func (m migrations) checkFormat(database string, current format) error {
	switch {
	case current > m.latest():
		return fmt.Errorf("%s has format %d, from a newer Tessel, and this one reads up to %d; install the newer one", database, current, m.latest())
	case current > 0 && current < m.baseline:
		return fmt.Errorf("%s has format %d, from before Tessel's first release, and this one reads format %d and later; "+
			"start release 1 on it once, which brings it up to date, or move it away to start empty", database, current, m.baseline)
	}
	return nil
}

// applyAfter runs the steps that a database of the given format lacks.
func (m migrations) applyAfter(current format, run func(step string) error) error {
	for i, step := range m.steps {
		makes := m.baseline + format(i)
		if makes <= current {
			continue
		}
		if err := run(step); err != nil {
			return fmt.Errorf("migrate to format %d: %w", makes, err)
		}
	}
	return nil
}
