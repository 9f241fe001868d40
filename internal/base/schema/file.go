package schema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/collsim/collsim/internal/base/textfile"
)

// maxBytes is the largest file; the parser takes about 50 times that in memory.
const maxBytes = 16 << 20

// A Format is a kind of file, with the newest version of it.
type Format struct {
	Name    string
	Version int
}

func (f *Format) head() Section {
	return Section{Key("format", Text(&f.Name)), Key("version", Int(&f.Version, 1, 1<<30))}
}

// Read reads a file into the variables of its top section, and returns its tree. name is for error messages.
func (f Format) Read(r io.Reader, name string, top Section) (*yaml.Node, error) {
	text, err := io.ReadAll(io.LimitReader(textfile.Decode(r), maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB: give a %s file", name, maxBytes>>20, f.Name)
	}
	tree, err := f.parse(text, name, top)
	if err != nil {
		return nil, cmp.Or(pastingError(string(text), name, err), err)
	}
	return tree, nil
}

func (f Format) parse(text []byte, name string, top Section) (*yaml.Node, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&document)
	if err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%s is not valid YAML: %s; indent with spaces, and close each bracket and quote",
			name, textfile.Printable(strings.TrimPrefix(err.Error(), "yaml: ")))
	case len(document.Content) == 0:
		return nil, fmt.Errorf("%s is empty: give a %s file", name, f.Name)
	case err == nil && !isEmpty(second.Content[0]):
		return nil, fmt.Errorf("%s:%d: a second document starts here: keep one", name, second.Line)
	}
	tree := document.Content[0]
	if err = f.checkHead(tree); err == nil {
		err = append(f.head(), top...).Read(tree)
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", name, e.Line, err)
	}
	return tree, err
}

var (
	fence = regexp.MustCompile("^\\s*(```|~~~)")
	// falseSpace finds what looks like a space or like nothing, in the indentation, a key or the gap after it.
	falseSpace = regexp.MustCompile(`^[^:#]*?(?:: *)?([^\PZ ]|\p{Cf})`)
)

// pastingError names what a copy from a web page or a chat has left in a file that gave an error, or is nil.
func pastingError(text, name string, cause error) error {
	e, hasLine := errors.AsType[*Error](cause)
	for i, line := range strings.Split(text, "\n") {
		if hasLine && e.Path != "" && e.Line != i+1 { // the file parses, and its fault is elsewhere
			continue
		}
		if fence.MatchString(line) {
			return fmt.Errorf("%s:%d: this is a Markdown code fence: keep only the lines between the fences", name, i+1)
		}
		if found := falseSpace.FindStringSubmatch(line); found != nil {
			return fmt.Errorf("%s:%d: this line has a no-break space or another invisible character (%U): "+
				"replace each with a plain space", name, i+1, []rune(found[1])[0])
		}
	}
	return nil
}

// checkHead comes before all else, since a newer version may have keys that this one lacks.
func (f Format) checkHead(top *yaml.Node) error {
	name, version := Get(top, []string{"format"}), Get(top, []string{"version"})
	if name != nil && name.Value != f.Name && strings.HasPrefix(name.Value, "collsim-") {
		return at(name, fmt.Errorf("this is a %s file: give a %s file in its place", name.Value, f.Name))
	}
	if name == nil || version == nil || name.Value != f.Name {
		return at(top, fmt.Errorf("this is not a %s file: start it with the lines \"format: %s\" and \"version: %d\"", f.Name,
			f.Name, f.Version))
	}
	if n, err := strconv.ParseFloat(version.Value, 64); err == nil && n > float64(f.Version) {
		return at(version, fmt.Errorf("the file has version %s, and this collsim reads up to %d: upgrade collsim",
			version.Value, f.Version))
	}
	return nil
}

// Write writes the variables of a top section as a file.
func (f Format) Write(w io.Writer, top Section) error {
	tree, _ := append(f.head(), top...).Write()
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(tree), encoder.Close())
}
