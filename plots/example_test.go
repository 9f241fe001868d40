package plots_test

import (
	"bytes"
	"fmt"
	"log"
	"strings"

	"github.com/collsim/collsim/plots"
)

func Example() {
	figure := plots.Figure{
		Title:  "bcast on 16 ranks",
		Series: []string{"tree", "chain"},
		Rows: [][]plots.Panel{{{
			X: plots.Bytes, Y: plots.Picoseconds,
			Curves: [][]plots.Point{
				{{X: 1 << 10, Y: 4e6}, {X: 1 << 12, Y: 9e6}},
				{{X: 1 << 10, Y: 16e6}, {X: 1 << 12, Y: 18e6}},
			},
		}}},
	}
	var svg bytes.Buffer // or a file, with the format that plots.Format reads from its name
	if err := figure.Write(&svg, "svg"); err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(svg.String()) {
		if text, ok := strings.CutSuffix(line, "iB</text>\n"); ok {
			fmt.Println(text[strings.LastIndex(text, ">")+1:] + "iB")
		}
	}
	// Output:
	// 1 KiB
	// 2 KiB
	// 4 KiB
}
