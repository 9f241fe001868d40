package schema

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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

// Read reads a file into the variables of its top section. name is for error messages.
func (f Format) Read(r io.Reader, name string, top Section) error {
	text, err := io.ReadAll(io.LimitReader(textfile.Decode(r), maxBytes+1))
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", name, err)
	}
	if len(text) > maxBytes {
		return fmt.Errorf("%s is larger than %d MiB: give a %s file", name, maxBytes>>20, f.Name)
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err = decoder.Decode(&document); err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return fmt.Errorf("%s is not valid YAML: %s; indent with spaces, and close each bracket and quote", name, strings.TrimPrefix(err.Error(), "yaml: "))
	case len(document.Content) == 0:
		return fmt.Errorf("%s is empty: give a %s file", name, f.Name)
	case err == nil && !isEmpty(second.Content[0]):
		return fmt.Errorf("%s:%d: a second document starts here: keep one", name, second.Line)
	}
	if err = f.checkHead(document.Content[0]); err == nil {
		err = append(f.head(), top...).Read(document.Content[0])
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return fmt.Errorf("%s:%d: %w", name, e.Line, err)
	}
	return err
}

// checkHead comes before all else, since a newer version may have keys that this one lacks.
func (f Format) checkHead(top *yaml.Node) error {
	name, version := Get(top, []string{"format"}), Get(top, []string{"version"})
	if name == nil || version == nil || name.Value != f.Name {
		return at(top, fmt.Errorf("this is not a %s file: start it with the lines \"format: %s\" and \"version: %d\"", f.Name, f.Name, f.Version))
	}
	if n, err := strconv.ParseFloat(version.Value, 64); err == nil && n > float64(f.Version) {
		return at(version, fmt.Errorf("the file has version %s, and this collsim reads up to %d: upgrade collsim", version.Value, f.Version))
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
