// Package fit narrows the columns of a table to a width. The commands and the TUI share it.
package fit

import "github.com/charmbracelet/x/ansi"

// Gap is the room between two columns.
const Gap = 2

// Width counts the cells that text takes. Most text is plain ASCII, which needs no tables.
func Width(text string) int {
	for i := range len(text) {
		if text[i] >= 0x80 || text[i] < ' ' {
			return ansi.StringWidth(text)
		}
	}
	return len(text)
}

// Total is the width of some columns with their gaps.
func Total(widths []int) int {
	total := Gap * (len(widths) - 1)
	for _, width := range widths {
		total += width
	}
	return total
}

// Narrow takes a cell at a time from whichever column is widest for its least width. One whose least is 0 is never cut.
func Narrow(widths []int, least func(column int) int, room int) {
	for total := Total(widths); total > room; total-- {
		widest := -1
		for i, width := range widths {
			if least(i) > 0 && width > least(i) && (widest < 0 || width*least(widest) > widths[widest]*least(i)) {
				widest = i
			}
		}
		if widest < 0 {
			return
		}
		widths[widest]--
	}
}
