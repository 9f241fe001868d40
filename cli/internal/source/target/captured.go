package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/capture"
	"github.com/collsim/collsim/coll"
)

// Bounds say how far the sweep of a target should go.
type Bounds = capture.Bounds

// cFile reads FILE.c, or FILE.c:function=NAME,collective=COLL,K=V.
func (l *Loader) cFile(path, own string, kind *coll.Collective) (Target, error) {
	o := l.C
	var rest, named []string
	for _, item := range items(own) {
		switch key, value, _ := strings.Cut(item, "="); key {
		case "function":
			o.Function = value
		case "collective":
			given, err := coll.ParseCollective(value)
			if err != nil {
				return nil, err
			}
			o.Collective = &given
		default:
			rest = append(rest, item)
		}
	}
	o.Collective = cmp.Or(o.Collective, kind)
	if o.Function != "" {
		named = append(named, "function="+o.Function)
	}
	if o.Collective != nil {
		named = append(named, "collective="+o.Collective.String())
	}
	name := label(path, strings.Join(named, ","))
	t, err := l.captured(name, strings.Join(rest, ","), func() (*capture.Source, error) {
		return read(path, func(io.Reader, string) (*capture.Source, error) {
			return capture.Compile(l.context(), path, o)
		})
	})
	if err == nil {
		l.Compiled = true
		t.About().Name = path
		t.About().Label = label(path, own)
	}
	return t, err
}

// installed matches NAME:K=V,...@PREFIX. With its collective in front it is one word, which can stand for a file.
var installed = regexp.MustCompile(`(?s)^(?:(\w+) )?(\w+)(?::([^@]*))?@(.*)$`)

// isFile tells a file with an @ in its path from an installed library.
func isFile(arg string) bool {
	path, _ := split(arg)
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// installedUCC returns an algorithm of the UCC under a prefix, with the parameters of its like in the catalogue.
func (l *Loader) installedUCC(kind coll.Collective, name, own, prefix string) (Target, error) {
	if prefix == "" {
		return nil, fmt.Errorf("%s@ names no prefix: give the folder that UCC is installed under", name)
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(prefix, "~/") { // no shell expands it here
		prefix = home + prefix[1:]
	}
	var params []coll.Param
	if ours, err := catalogue().Find(kind, name); err == nil {
		params = ours.Params
	}
	t, err := l.captured(fmt.Sprintf("%v %s@%s", kind, name, prefix), own, func() (*capture.Source, error) {
		return capture.OpenUCC(l.context(), prefix, kind, name, params, l.C.Timeout)
	})
	if err == nil {
		t.About().Name = name + "@" + prefix
		t.About().Label = label(name, own) + "@" + prefix
	}
	return t, err
}

// captured returns the target of some compiled code, which a command line names by name.
func (l *Loader) captured(name, own string, open func() (*capture.Source, error)) (Target, error) {
	source := l.sources[name]
	if source == nil {
		var err error
		if source, err = open(); err != nil {
			return nil, err
		}
		source.Algorithm.File = name
		if l.sources == nil {
			l.sources = map[string]*capture.Source{}
		}
		l.sources[name] = source
	}
	t, err := l.variant(source.Algorithm, name, own)
	if err != nil {
		return nil, err
	}
	t.About().Bounds = &source.Bounds
	return t, nil
}

// Caveats returns what a proof of the targets so far does not cover, beyond the calls that it has left out.
// The error says that one of them cannot be proved at all.
func (l *Loader) Caveats() (lines []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(l.sources)) {
		more, failure := l.sources[name].Caveats()
		err = errors.Join(err, failure)
		for _, line := range more {
			if len(l.sources) > 1 {
				line = fmt.Sprintf("in %s, %s", name, line)
			}
			lines = append(lines, line)
		}
	}
	return lines, err
}

// Doubts returns why real runs of the targets so far may depart from their recordings.
func (l *Loader) Doubts() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(l.sources)) {
		for _, doubt := range l.sources[name].Doubts() {
			lines = append(lines, name+" "+doubt)
		}
	}
	return lines
}

// Close ends the processes that targets have started.
func (l *Loader) Close() {
	for _, source := range l.sources {
		source.Close()
	}
}

func (l *Loader) context() context.Context { return cmp.Or(l.Context, context.Background()) }
