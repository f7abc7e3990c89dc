package store

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

// invalidate changes a closed file.
func invalidate(change func(data []byte) []byte) func(*Store, string) {
	return func(s *Store, path string) {
		must(0, s.Close())
		must(0, os.WriteFile(path, change(must(os.ReadFile(path))), 0o600))
	}
}

// crashAfter leaves a statement in the log, where a careless reader would checkpoint it.
func crashAfter(statement string) func(*Store, string) {
	return func(s *Store, path string) {
		s.exec(statement)
		data, log := must(os.ReadFile(path)), must(os.ReadFile(path+"-wal"))
		must(0, s.Close())
		must(0, os.WriteFile(path, data, 0o600))
		must(0, os.WriteFile(path+"-wal", log, 0o600))
	}
}

func TestFileThatCannotBeUsedIsLeftUntouched(t *testing.T) {
	const damaged, page = "is damaged", 4096
	for name, c := range map[string]struct {
		harm func(*Store, string)
		want string
	}{
		"newer":         {crashAfter("PRAGMA user_version = 999"), "from a newer Tessel"},
		"format 1":      {crashAfter("PRAGMA user_version = 1"), "has format 1, from before Tessel's first release"},
		"format 2":      {crashAfter("PRAGMA user_version = 2"), "has format 2, from before Tessel's first release"},
		"foreign":       {crashAfter("PRAGMA application_id = 1"), "not a Tessel database"},
		"lost table":    {crashAfter("DROP TABLE spools"), damaged},
		"lost epoch":    {func(s *Store, _ string) { s.exec("DELETE FROM controller"); must(0, s.Close()) }, damaged},
		"lost site":     {crashAfter("DELETE FROM site"), damaged},
		"broken record": {crashAfter("UPDATE jobs SET record = '{' WHERE number = 7"), damaged},
		"junk":          {invalidate(func([]byte) []byte { return bytes.Repeat([]byte("junk"), 2000) }), damaged},
		"cut short":     {invalidate(func(data []byte) []byte { return data[:len(data)/2] }), damaged},
		"zeroed page":   {invalidate(func(data []byte) []byte { clear(data[len(data)-page:]); return data }), damaged},
	} {
		s := openFile(t)
		path := s.file().path
		booksOf(t.Context(), s).commit(submissions(1, 200))
		c.harm(s, path)
		contents := func() []byte {
			log, _ := os.ReadFile(path + "-wal")
			return append(must(os.ReadFile(path)), log...)
		}
		before := contents()
		s, err := Open(t.Context(), path)
		if err == nil {
			_, err = s.TakeOver(t.Context(), origin)
			must(0, s.Close())
		}
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "; ") {
			t.Errorf("%s: got %v, want %q and a remedy", name, err, c.want)
		}
		if !bytes.Equal(before, contents()) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}

func TestFileIsSyncedThroughItsLog(t *testing.T) {
	var settings string
	must(0, openFile(t).file().writer.QueryRow("SELECT synchronous || journal_mode FROM pragma_synchronous, pragma_journal_mode").Scan(&settings))
	if settings != "2wal" {
		t.Error(settings)
	}
}
