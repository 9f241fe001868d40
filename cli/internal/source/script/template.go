package script

import (
	"embed"
	"strings"

	"github.com/collsim/collsim/coll"
)

//go:embed templates/*.star
var templates embed.FS

// Template returns a script that computes a collective, for a user to start from.
func Template(kind coll.Collective) string {
	name := kind.String()
	if kind.HasCounts() { // blocks hide the difference
		name = strings.TrimSuffix(name, "v")
	}
	text := string(must(templates.ReadFile("templates/" + name + ".star")))
	return strings.Replace(text, `algorithm("`+name+`"`, `algorithm("`+kind.String()+`"`, 1)
}
