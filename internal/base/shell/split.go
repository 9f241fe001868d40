package shell

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Split takes a line apart as a shell does. It runs nothing, and knows no variables.
func Split(line string) ([]string, error) {
	var words []string
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(line)) {
		if err != nil {
			return nil, fmt.Errorf("%w: check its quotes", err)
		}
		fields, err := expand.Fields(&expand.Config{NoUnset: true}, word)
		if err != nil {
			return nil, fmt.Errorf("%w: put that word in single quotes", err)
		}
		words = append(words, fields...)
	}
	return words, nil
}
