package queue

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

func logOf(pieces ...string) *logTail {
	l := newLogTail(job.AttemptID{})
	for _, piece := range pieces {
		fmt.Fprint(l, piece)
	}
	return l
}

// shown joins the rows of a window 20 wide with bars.
func shown(l *logTail, height, back int) (string, int) {
	rows, went, _ := l.view(height, back, "", func(line theme.Line) []theme.Line { return line.Fold(20) })
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i] = row.String()
	}
	return strings.Join(texts, "|"), went
}

func TestALogReadsAsATerminalWouldLeaveIt(t *testing.T) {
	for written, want := range map[string]string{
		"a\r\nb\n":                        "a|b",
		" 10% #\r 50% ###\r100%":          "100% ###",
		"a long bar\r\x1b[Kdone":          "done",
		"outer 1\ninner\x1b[A\router 2\n": "outer 2|inner",
		"a\nb\n\x1b[2F\x1b[2Kc":           "c|b",
		"1\b2\tx\x1b[2G!":                 "2!      x",
		"\x1b[1;31mred\x1b[0m\x1b[2J\a":   "red",
		"\x1b]0;title\aa\x1bPq\x1b\\b":    "ab",
		"\x1b]never closed\nnext":         "|next",
		"日本\xff語\x00":                     "日本?語",
		"a line that is too long to fit":  "a line that is too l|ong to fit",
	} {
		if got, _ := shown(logOf(written), 10, 0); got != want {
			t.Errorf("%q: got %q, want %q", written, got, want)
		}
	}
}

func TestALogKeepsNoControlByteAndStaysBounded(t *testing.T) {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"\x1b", "[", "]", "99999999999999999999", "A", "B", "F", "G", "K", "\r", "\n", "\b", "\t", "\xe6", "\x97", strings.Repeat("x", longestLine),
	}))
	rapid.Check(t, func(t *rapid.T) {
		l := logOf(rapid.SliceOfN(piece, 0, 30).Draw(t, "pieces")...)
		for _, line := range l.lines {
			if len(line) > longestLine {
				t.Fatalf("a line of %d", len(line))
			}
		}
		height := rapid.IntRange(1, 9).Draw(t, "height")
		rows, _, _ := l.view(height, rapid.IntRange(0, 9).Draw(t, "back"), "x", cut)
		if len(rows) > height || strings.ContainsFunc(theme.Join(rows...).String(), unicode.IsControl) {
			t.Fatalf("got %q", rows)
		}
	})
}

func TestWhatIsBeingReadStaysInPlaceAsTheLogGrows(t *testing.T) {
	l := logOf()
	for n := range keptLines + 100 {
		fmt.Fprintln(l, n)
	}
	back := 0
	expect := func(want string) {
		t.Helper()
		var got string
		got, back = shown(l, 2, back)
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("5098|5099")
	back = 10
	expect("5088|5089")
	fmt.Fprint(l, "more\nand more\n")
	expect("5088|5089")
	back = 2 * keptLines
	expect("103|104")
	back = 0
	expect("more|and more")
}

func TestALogKeepsTheColoursOfItsTextAndMarksWhatIsSought(t *testing.T) {
	rows, _, _ := logOf("\x1b[31;47mred\x1b[0m \x1b[38;5;208mLoss\x1b[48;5;1m!\x1b[30m black \x1b[38;2;0;0;255mblue").view(1, 0, "OS", cut)
	want := theme.Join(theme.Gap(1), theme.Text(theme.Ink(1), "red"), theme.Text(theme.Plain, " "), theme.Text(theme.Ink(208), "L"), theme.Text(theme.Found, "os"),
		theme.Text(theme.Ink(208), "s!"), theme.Text(theme.Plain, " black "), theme.Text(theme.Ink(21), "blue"))
	if !slices.Equal(rows[0], want) {
		t.Errorf("got %#v", rows[0])
	}
}

// Whatever a job prints, no control code of its own reaches the terminal, and the pieces that it comes in make no difference.
func FuzzLog(f *testing.F) {
	f.Add("a\x1b[31mé\r\x1b[2A\x1b]0;title\a", "\x1b[Kb\t\b\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		whole, _ := shown(logOf(first+second), 5, 0)
		if inPieces, _ := shown(logOf(first, second), 5, 0); inPieces != whole || strings.ContainsFunc(whole, unicode.IsControl) {
			t.Errorf("it shows %q, and in pieces %q", whole, inPieces)
		}
	})
}
