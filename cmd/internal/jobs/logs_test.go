package jobs

import (
	"strings"
	"testing"
	_ "time/tzdata"
)

func TestTextIsNeverSplitWithinACharacter(t *testing.T) {
	var pieces []string
	writer := &textWriter{write: func(piece string) error { pieces = append(pieces, piece); return nil }}
	for _, b := range []byte("a😀é") {
		_, _ = writer.Write([]byte{b})
	}
	if got := strings.Join(pieces, "|"); got != "a|😀|é" {
		t.Error(got)
	}
}
