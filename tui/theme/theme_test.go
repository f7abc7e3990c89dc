package theme

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/tui/fit"
)

// awkwardText mixes what has broken layouts with any bytes at all.
func awkwardText() *rapid.Generator[string] {
	pieces := rapid.SliceOfN(rapid.OneOf(
		rapid.SampledFrom([]string{
			"word", " ", "日本語", "🚀", "👩\u200d👧", "🇯🇵", "❤\ufe0f", "e\u0301", "█…", "\x1b[31m", "\x1b[2J", "\x1b]0;title\a", "\u009b2J", "\u202e", "\r", "\n", "\t", "\xff",
		}),
		rapid.String(),
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 4), func(data []byte) string { return string(data) }),
	), 0, 12)
	return rapid.Map(pieces, func(pieces []string) string { return strings.Join(pieces, "") })
}

func awkwardLine() *rapid.Generator[Line] {
	return rapid.Custom(func(t *rapid.T) (line Line) {
		for _, text := range rapid.SliceOfN(awkwardText(), 0, 3).Draw(t, "texts") {
			line = line.Add(Tone(rapid.IntRange(0, int(Owner(len(ownerColours)-1).Filled())).Draw(t, "tone")), text)
		}
		return line
	})
}

func TestNoTextOverrunsTheScreenOrDrivesTheTerminal(t *testing.T) {
	style := regexp.MustCompile("\x1b\\[[0-9;]*m")
	rapid.Check(t, func(t *rapid.T) {
		theme := New(rapid.Bool().Draw(t, "colour"), rapid.Bool().Draw(t, "ascii"), rapid.Bool().Draw(t, "bare"))
		width, height := rapid.IntRange(1, 60).Draw(t, "width"), rapid.IntRange(1, 4).Draw(t, "height")
		frame := theme.Render(rapid.SliceOfN(awkwardLine(), 0, 5).Draw(t, "lines"), width, height)
		if !theme.Bare {
			frame = style.ReplaceAllString(frame, "")
		}
		rows := strings.Split(frame, "\n")
		if len(rows) != height {
			t.Fatalf("%d rows: %q", len(rows), rows)
		}
		forbidden := func(r rune) bool {
			return unicode.In(r, unicode.Cc, unicode.Bidi_Control) || theme.ASCII && r > unicode.MaxASCII
		}
		for _, row := range rows {
			if ansi.StringWidth(row) > width || !utf8.ValidString(row) || strings.ContainsFunc(row, forbidden) {
				t.Fatalf("%q is %d wide", row, ansi.StringWidth(row))
			}
		}
	})
}

func TestTextCannotBringItsOwnStyle(t *testing.T) {
	if got := New(true, false, false).Render([]Line{Text(Plain, "\x1b[31mred")}, 20, 1); got != `\x1b[31mred` {
		t.Errorf("got %q", got)
	}
}

func TestCellsAreExactlyAsWideAsAsked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line, width := awkwardLine().Draw(t, "line"), rapid.IntRange(0, 40).Draw(t, "width")
		part := rapid.Float64Range(0, 2).Draw(t, "part")
		for i, cell := range []Line{
			line.Left(width), line.Right(width), Meter(Good, part, 1, width),
			New(true, false, false).Block(Owner(0), line.String(), width), New(false, false, false).Block(Owner(0), line.String(), width),
		} {
			if cell.Width() != width {
				t.Fatalf("cell %d is %d wide: %q", i, cell.Width(), cell)
			}
		}
	})
}

func TestATableThatMayShrinkFitsAndLinesUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		columns, width := []Column{{Title: "A", Least: 3}, {Title: "B", Right: true, Least: 5}}, rapid.IntRange(10, 80).Draw(t, "width")
		lines := Table(columns, rapid.SliceOfN(rapid.SliceOfN(awkwardLine(), 2, 2), 0, 3).Draw(t, "rows"), width)
		for _, line := range lines {
			if line.Width() > width || line.Width() != lines[0].Width() {
				t.Fatalf("%q is %d wide, under a heading of %d", line, line.Width(), lines[0].Width())
			}
		}
	})
}

func TestEachGlyphHasOneCellAndOneStandIn(t *testing.T) {
	if count := utf8.RuneCountInString(glyphs); count != len(inASCII) || fit.Width(glyphs) != count {
		t.Fatalf("%d glyphs take %d cells, and have %d stand-ins", count, fit.Width(glyphs), len(inASCII))
	}
	if got := toASCII(glyphs); got != inASCII {
		t.Errorf("got %q: a glyph is listed twice", got)
	}
	if got := toASCII(sparkles + "日é🇯🇵"); got != "_.,-~*^#?????" {
		t.Errorf("got %q", got)
	}
}

func TestOwnersKeepTonesOfTheirOwnThatAreNoStates(t *testing.T) {
	owners, taken := Owners{}, map[ansi.IndexedColor]bool{}
	for n := range 25 {
		colour := ownerColours[(owners.Of(fmt.Sprint("user", n))-firstOwner)/2]
		taken[colour] = true
		// Each state's colour has little blue in it, beside its strongest part.
		if r, g, b, _ := colour.RGBA(); 2*b < max(r, g) || b < min(r, g) || r == g && g == b {
			t.Errorf("the colour %d could be taken for a state", colour)
		}
	}
	if len(taken) != 25 || owners.Of("user0") != Owner(0) {
		t.Errorf("got %v", owners)
	}
}

func TestBoxesSideBySideKeepTheirWidthsWhateverTheyHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		theme, width := New(rapid.Bool().Draw(t, "colour"), rapid.Bool().Draw(t, "ascii"), false), rapid.IntRange(10, 40).Draw(t, "width")
		body := rapid.SliceOfN(rapid.Map(rapid.SampledFrom([]string{"word", "日本語🚀", "\x1b[2J", strings.Repeat("é█", 30)}), func(text string) Line { return Text(Good, text) }), 0, 5)
		box := theme.Box(Faint, awkwardLine().Draw(t, "title"), body.Draw(t, "body"), width, 4)
		for _, row := range strings.Split(theme.Render(theme.Beside(box, box), 2*width, 4), "\n")[1:] {
			if ansi.StringWidth(row) != 2*width {
				t.Fatalf("%q is %d wide", row, ansi.StringWidth(row))
			}
		}
	})
}

func TestChartTellsNothingFromUnknown(t *testing.T) {
	got := New(false, false, true).Render(Chart(Good, []float64{0, Unknown, 25, 100}, 100, "100%", 10, 2), 10, 2)
	if want := " 100%│   █\n    0│▁ ▄▒"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
