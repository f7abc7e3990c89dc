package theme

import (
	"github.com/charmbracelet/x/ansi"
)

// ownerColours are blues, teals and purples, so none can be taken for a state. The first differ most from each other.
var ownerColours = [...]ansi.IndexedColor{32, 170, 37, 99, 132, 103, 162, 66, 141, 26, 129, 31, 199, 61, 133, 69, 96, 171, 30, 63, 128, 140, 67, 201, 163}

// Owner is the tone of the n-th owner's text.
func Owner(n int) Tone { return firstOwner + 2*Tone(n%len(ownerColours)) }

// Filled is the bar that goes with an owner's tone.
func (t Tone) Filled() Tone { return t + 1 }

// Owners gives names their tones, in the order in which they are met. A name keeps its own.
type Owners map[string]Tone

// Of gives a name's tone.
func (o Owners) Of(name string) Tone {
	if _, known := o[name]; !known {
		o[name] = Owner(len(o))
	}
	return o[name]
}

// Name gives a name in its tone.
func (o Owners) Name(name string) Line { return Text(o.Of(name), name) }

// textOn gives black or white, whichever reads better on a colour.
func textOn(paper ansi.IndexedColor) ansi.IndexedColor {
	const black, white, middle = 16, 231, 0.52 * 0xffff
	if r, g, b, _ := paper.RGBA(); 0.3*float64(r)+0.59*float64(g)+0.11*float64(b) > middle {
		return black
	}
	return white
}
