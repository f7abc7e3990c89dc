package theme

import (
	"math"
	"slices"
	"strings"
)

// Band is one part of a stacked bar. Each has its own glyph, so that a bar reads without colour.
type Band struct {
	Tone   Tone
	Glyph  string
	Amount float64
}

// Stack rounds each band's far edge, so that the bands fill their part of the bar exactly.
func Stack(bands []Band, full float64, width int) (bar Line) {
	sum, drawn := 0.0, 0
	for _, band := range bands {
		sum += band.Amount
		if full > 0 {
			edge := min(int(math.Round(sum/full*float64(width))), width)
			bar, drawn = Join(bar, Fill(band.Tone, band.Glyph, edge-drawn)), max(edge, drawn)
		}
	}
	return bar.Left(width)
}

// Meter shows a part of a whole.
func Meter(tone Tone, part, whole float64, width int) Line {
	return Stack([]Band{{tone, "■", part}, {Faint, "·", max(whole, 1e-9) - part}}, max(whole, 1e-9), width)
}

// Spark draws the last of some percentages. One below zero is unknown.
func Spark(tone Tone, percents []int32, width int) Line {
	var text strings.Builder
	levels := []rune(sparkles)[:6] // The tallest would join the line above.
	for _, percent := range percents[max(len(percents)-max(width, 0), 0):] {
		if percent < 0 {
			text.WriteByte(' ')
		} else {
			text.WriteRune(levels[min(int(percent)*len(levels)/100, len(levels)-1)])
		}
	}
	return Text(tone, text.String())
}

// Block is a bar with a label in it, and a cell's gap from the next. Without colour it has brackets.
func (t *Theme) Block(owner Tone, label string, width int) Line {
	switch text := Text(owner.Filled(), label); {
	case width < 3:
		return Join(Fill(owner, "█", width-1), Fill(owner, "▌", min(width, 1)))
	case t.Colour:
		return Join(Join(Gap(min(width/6, 1)), text).Left(width-1).In(owner.Filled()), Gap(1))
	default:
		text = text.Cut(width - 2)
		return Join(Text(Plain, "["), text, Fill(Plain, "=", width-2-text.Width()), Text(Plain, "]"))
	}
}

// Unknown is a value of a chart that was not measured.
const Unknown = -1

// Chart draws values from 0 to top, stretched or squeezed to its width, beside an axis with the labels of top and of 0.
// Only the upper edge is solid, so that a large chart is no slab of colour.
func Chart(tone Tone, values []float64, top float64, topLabel string, width, height int) []Line {
	const labelWidth = 5
	levels, columns := []rune(" "+sparkles), make([]float64, max(width-labelWidth-1, 0))
	steps := len(levels) - 1
	for i := range columns {
		columns[i] = Unknown
		if first := i * len(values) / len(columns); len(values) > 0 {
			columns[i] = slices.Max(values[first:max((i+1)*len(values)/len(columns), first+1)])
		}
	}
	lines := make([]Line, max(height, 0))
	for row := range lines {
		var cells strings.Builder
		for _, value := range columns {
			filled := 0
			if value >= 0 && top > 0 { // Even 0 has a mark, which tells it from what is unknown.
				filled = max(int(math.Round(value/top*float64(steps*height))), 1)
			}
			if level := filled - steps*(height-1-row); level > steps {
				cells.WriteString("▒")
			} else {
				cells.WriteRune(levels[min(max(level, 0), steps)])
			}
		}
		var label string
		switch row {
		case 0:
			label = topLabel
		case height - 1:
			label = "0"
		}
		lines[row] = Join(Text(Faint, label).Right(labelWidth), Fill(Faint, "│", 1), Line{{cells.String(), tone, len(columns)}})
	}
	return lines
}

// Axis puts two labels beneath the ends of a chart.
func Axis(first, last string, width int) Line {
	return Join(Gap(6), Text(Faint, first)).Apart(Text(Faint, last), width)
}
