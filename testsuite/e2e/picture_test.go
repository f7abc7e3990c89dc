package e2e

import (
	"fmt"
	"html"
	"image/color"
	"os"
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"
)

func hexOf(c color.Color, usual string) string {
	if c == nil {
		return usual
	}
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}

// picture draws the screen as SVG. Each run of cells is held to its width, so any monospaced font will do.
func (t *terminal) picture() string {
	const cellWidth, cellHeight, margin, ink, paper = 8, 17, 10, "#dcdcdc", "#141414"
	const longestRun = 12 // Some viewers ignore textLength, and a longer run would drift.
	t.mutex.Lock()
	defer t.mutex.Unlock()
	width, height := t.emulator.Width(), t.emulator.Height()
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="-%d -%[1]d %d %d" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="13">`+"\n",
		margin, width*cellWidth+2*margin, height*cellHeight+2*margin)
	fmt.Fprintf(&out, `<rect x="-%d" y="-%[1]d" width="100%%" height="100%%" rx="8" fill="%s"/>`+"\n", margin, paper)
	for y := range height {
		for from, to := 0, 0; from < width; from = to {
			first, text := t.emulator.CellAt(from, y), ""
			for blank := first.Content == " "; to < width && t.emulator.CellAt(to, y).Style.Equal(&first.Style) && (t.emulator.CellAt(to, y).Content == " ") == blank && to-from < longestRun; to++ {
				text += t.emulator.CellAt(to, y).Content
			}
			if first.Style.Bg != nil {
				fmt.Fprintf(&out, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`, from*cellWidth, y*cellHeight, (to-from)*cellWidth+1, cellHeight, hexOf(first.Style.Bg, paper))
			}
			if weight := map[bool]string{true: ` font-weight="bold"`}[first.Style.Attrs&uv.AttrBold != 0]; strings.TrimSpace(text) != "" {
				fmt.Fprintf(&out, `<text x="%d" y="%d" textLength="%d" lengthAdjust="spacingAndGlyphs" fill="%s"%s>%s</text>`,
					from*cellWidth, y*cellHeight+13, (to-from)*cellWidth, hexOf(first.Style.Fg, ink), weight, html.EscapeString(text))
			}
		}
		out.WriteByte('\n')
	}
	return out.String() + "</svg>\n"
}

// `make picture` runs it for the README's picture.
func TestDemoPicture(t *testing.T) {
	path := os.Getenv("TESSEL_TEST_PICTURE")
	if path == "" {
		t.Skip("it rewrites the README's picture; run `make picture`")
	}
	c := prepareDemo(t)
	c.lifetime = 3 * patience
	top := c.onScreen(150, 40, nil, "demo")
	top.shows("epoch +6")
	top.shows("epoch 12")
	top.shows(`notebook .* idle`, `frames .* [468]/12`)
	check(t, os.WriteFile(path, []byte(top.picture()), 0o644))
	top.press("q").endsRestored()
}
