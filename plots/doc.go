// Package plots draws results with gonum/plot, as PNG, SVG or PDF.
//
// A [Figure] has curves, a [Map] the winner over two axes, a [Timeline] what
// ranks do and when, [Loads] the use of links, a [Matrix] the traffic between
// ranks, and a [Diagram] the steps of a schedule. All take plain numbers and
// names. Their legends stand beside the data, and their colours stay apart for
// colour-blind readers.
package plots
