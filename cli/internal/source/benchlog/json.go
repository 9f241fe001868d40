package benchlog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// This file reads JSON: the document of nccl-tests, and objects that each hold a row, as rccl-tests writes them.

// betweenObjects is what may stand around the objects: the marks of lists, whether closed or not,
// comments, and Markdown's fences.
const betweenObjects = "^(?:[\\s\\[\\],]|(?:#|//|```).*(?:\\n|$))*"

var (
	jsonFiller = regexp.MustCompile(betweenObjects)
	jsonStart  = regexp.MustCompile(betweenObjects + `\{\s*"`)
)

// An ncclDocument is what nccl-tests writes of one run.
type ncclDocument struct {
	Args   []string
	Config struct {
		NThreads, NGPUs int
		Devices         []struct {
			Rank, Group int
			Hostname    string
		}
	}
	Results []struct {
		Size       *int
		OutOfPlace ncclTiming `json:"out_of_place"`
		InPlace    ncclTiming `json:"in_place"`
	}
}

// An ncclTiming has one of two times. The tool writes one that is no number as a string.
type ncclTiming struct {
	Time    any
	CPUTime any `json:"cpu_time"`
}

func (t ncclTiming) microseconds() float64 {
	v, _ := number(fmt.Sprint(t.Time))
	cpu, _ := number(fmt.Sprint(t.CPUTime))
	return cmp.Or(v, cpu)
}

// mostGPUsOfAProcess keeps a damaged document from filling the memory.
const mostGPUsOfAProcess = 64

// hosts returns the list of all GPUs. The document may list only the first of each process.
func (d *ncclDocument) hosts() hostList {
	each := min(max(d.Config.NThreads*d.Config.NGPUs, 1), mostGPUsOfAProcess)
	for _, device := range d.Config.Devices {
		if device.Rank%each != 0 {
			each = 1
		}
	}
	hosts := hostList{}
	for _, device := range d.Config.Devices {
		for i := range each {
			hosts[seat{device.Group, device.Rank + i}] = device.Hostname
		}
	}
	return hosts
}

func (d *ncclDocument) table(line int, o Options) Table {
	t := Table{Tool: ncclTool, Line: line, InPlace: true}
	if m := ncclProgram.FindStringSubmatch(strings.Join(d.Args, " ")); m != nil {
		t.Benchmark = m[1]
	}
	describeNCCL(&t)
	d.hosts().place(&t)
	for _, result := range d.Results {
		t.InPlace = t.InPlace && result.OutOfPlace.microseconds() == 0
	}
	for _, result := range d.Results {
		row := Row{Line: line, Time: result.OutOfPlace.microseconds(), InPlaceTime: result.InPlace.microseconds()}
		if t.InPlace {
			row.Time = row.InPlaceTime
		}
		if result.Size != nil && *result.Size >= 0 && row.Time > 0 {
			row.Bytes = *result.Size
			t.Rows = append(t.Rows, row)
		}
	}
	if len(t.Rows) < len(d.Results) {
		t.note("%d of its %d results lack a size or a time, and are left out", len(d.Results)-len(t.Rows),
			len(d.Results))
	}
	o.noteFixedForm(&t)
	choosePlace(&t, o)
	return t
}

// A jsonObject is one that stands alone or in a list, with the line on which it starts.
type jsonObject struct {
	line int
	text string
}

// jsonObjects returns the objects of a text, and the line of a last one that is cut off.
func jsonObjects(text string) (objects []jsonObject, cutOff int, err error) {
	for line := 1; ; {
		rest := text[len(jsonFiller.FindString(text)):]
		line += strings.Count(text[:len(text)-len(rest)], "\n")
		if rest == "" {
			return objects, 0, nil
		}
		var value json.RawMessage
		err := json.NewDecoder(strings.NewReader(rest)).Decode(&value)
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF) && objects != nil:
			return objects, line, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, 0, errors.New("its JSON is cut off: the run may have failed; " +
				"run it again, or give its text output")
		case err != nil:
			return nil, 0, fmt.Errorf("the JSON from line %d is damaged (%w): give the tool's own file", line, err)
		}
		objects = append(objects, jsonObject{line, rest[:len(value)]})
		line += strings.Count(rest[:len(value)], "\n")
		text = rest[len(value):]
	}
}

func readJSON(text string, o Options) ([]Table, error) {
	objects, cutOff, err := jsonObjects(text)
	if err != nil {
		return nil, err
	}
	var tables []Table
	var sheets []block
	for _, object := range objects {
		var fields map[string]json.RawMessage
		var document ncclDocument
		err := json.Unmarshal([]byte(object.text), &fields)
		if err == nil && fields["results"] != nil {
			err = json.Unmarshal([]byte(object.text), &document)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("the JSON from line %d is not as nccl-tests or rccl-tests writes it: %w",
				object.line, err)
		case fields["results"] == nil:
			sheets = addObject(sheets, object.line, fields)
			continue
		}
		t := document.table(object.line, o)
		if len(t.Rows) == 0 {
			return nil, fmt.Errorf("the JSON from line %d has no result with a size and a time: "+
				"the run may have failed; run it again", object.line)
		}
		tables = append(tables, t)
	}
	pointed := o
	pointed.Decimal = "point"
	more, err := readBlocks(sheets, pointed, ',')
	if err != nil {
		return nil, err
	}
	for _, t := range more {
		t.Tool = "json"
		if t.Whole {
			t.Tool = "rccl-tests"
		}
		if o.Decimal != "" {
			t.note("%v does not apply to JSON", DecimalOption)
		}
		tables = append(tables, t)
	}
	if cutOff > 0 && tables != nil {
		tables[len(tables)-1].note("line %d is cut off, and is left out", cutOff)
	}
	return tables, nil
}

// addObject adds an object as a row, under a header of its keys.
func addObject(sheets []block, line int, fields map[string]json.RawMessage) []block {
	titles := slices.Sorted(maps.Keys(fields))
	row := record{line: line}
	for _, title := range titles {
		row.cells = append(row.cells, strings.Trim(string(fields[title]), `" `))
	}
	if len(sheets) == 0 || !slices.Equal(sheets[len(sheets)-1].above[0].cells, titles) {
		sheets = append(sheets, block{above: []record{{line: line, cells: titles}}})
	}
	last := &sheets[len(sheets)-1]
	last.rows = append(last.rows, row)
	return sheets
}
