package store

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func (m migrations) with(step string) migrations {
	m.steps = append(slices.Clone(m.steps), step)
	return m
}

func TestMigrationsApplyAllOrNone(t *testing.T) {
	s := open(t)
	schema, migrate := postgresMigrations(), s.server().migrate
	if s.file() != nil {
		schema, migrate = sqliteMigrations(), s.file().migrate
	}
	later := schema.with("CREATE TABLE extra (x bigint)")
	err := migrate(t.Context(), later.with("nonsense"))
	if err == nil || !strings.Contains(err.Error(), fmt.Sprint("format ", schema.latest()+2)) || s.version() != fmt.Sprint(schema.latest()) {
		t.Fatalf("a failed migration gave %v, and left format %s", err, s.version())
	}
	for range 2 {
		err := migrate(t.Context(), later)
		if err != nil || s.version() != fmt.Sprint(schema.latest()+1) {
			t.Fatalf("got %v, and format %s", err, s.version())
		}
	}
}

func TestMigrationFilesAreNumberedByTheFormatThatTheyMake(t *testing.T) {
	for folder, schema := range map[string]migrations{"migrations/sqlite": sqliteMigrations(), "migrations/postgres": postgresMigrations()} {
		want := schema.latest()
		for _, entry := range slices.Backward(must(migrationFiles.ReadDir(folder))) {
			if prefix := fmt.Sprintf("%03d_", want); !strings.HasPrefix(entry.Name(), prefix) {
				t.Errorf("%s/%s must begin with %s", folder, entry.Name(), prefix)
			}
			want--
		}
	}
}

// releaseOneDatabase unpacks a copy of the database that release 1 left, and gives its path.
func releaseOneDatabase(t *testing.T) string {
	t.Helper()
	packed := must(os.ReadFile("../../testsuite/e2e/testdata/releases/1/instance.tar.gz"))
	archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(packed))))
	for {
		header := must(archive.Next())
		if header.Name == "./state/tessel.db" {
			path := filepath.Join(t.TempDir(), "tessel.db")
			must(0, os.WriteFile(path, must(io.ReadAll(archive)), 0o600))
			return path
		}
	}
}

// openAtBaseline opens a file as if there were no later migrations.
func openAtBaseline(t *testing.T, path string) *Store {
	t.Helper()
	baseline := sqliteMigrations()
	baseline.steps = baseline.steps[:1]
	file := must(newSQLiteFile(path))
	must(0, file.migrate(t.Context(), baseline))
	return closing(t, &Store{engine: file})
}

func TestBaselineMakesTheSchemaOfReleaseOne(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "tessel.db")
	must(0, os.WriteFile(empty, nil, 0o600))
	fresh, released := openAtBaseline(t, empty), openAtBaseline(t, releaseOneDatabase(t))
	for _, query := range []string{
		"SELECT type, name, tbl_name, sql FROM sqlite_schema ORDER BY name", "PRAGMA user_version", "PRAGMA application_id",
	} {
		if diff := cmp.Diff(released.text(query), fresh.text(query)); diff != "" {
			t.Errorf("%s:\n%s", query, diff)
		}
	}
}

func TestBaselineLeavesTheDatabaseOfReleaseOneUntouched(t *testing.T) {
	path := releaseOneDatabase(t)
	before := must(os.ReadFile(path))
	must(0, openAtBaseline(t, path).Close())
	if !bytes.Equal(before, must(os.ReadFile(path))) {
		t.Error("the file was changed")
	}
}
