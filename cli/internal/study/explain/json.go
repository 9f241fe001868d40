package explain

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/model"
)

// timed gives a time twice: as all commands do, and as an integer that adds up without rounding.
type timed struct {
	Nanoseconds float64    `json:"time_ns"`
	Picoseconds model.Time `json:"time_ps"`
}

func timeOf(t model.Time) timed { return timed{t.Nanoseconds(), t} }

// listed is how many links and ranks a document names as the busiest.
const listed = 10

// Document returns the account for JSON, with the steps of the path if asked.
func (a *Account) Document(withPath bool) map[string]any {
	type object = map[string]any
	type part struct {
		Cause string `json:"cause"`
		timed
		Steps int `json:"steps"`
	}
	var parts []part
	for _, c := range causes(a) {
		parts = append(parts, part{c.String(), timeOf(a.Parts[c].Time), a.Parts[c].Steps})
	}
	terms := []object{}
	links := []object{}
	ranks := []object{}
	path := []object{}
	for _, t := range a.Bound {
		terms = append(terms, object{"name": t.Name, "time_ns": t.Time.Nanoseconds(), "reason": t.Reason})
	}
	for _, l := range a.Links {
		links = append(links, object{
			"name": l.Name, "class": l.Class, "bytes": l.Bytes, "bytes_per_s": l.Rate, "load": a.Load(l),
		})
	}
	for _, r := range a.Ranks[:min(listed, len(a.Ranks))] {
		ranks = append(ranks, object{
			"rank": r.Rank, "cpu_ns": r.CPU.Nanoseconds(), "sending_ns": r.Sending.Nanoseconds(),
			"on_path_ns": r.OnPath.Nanoseconds(), "bytes_sent": r.Sent, "bytes_received": r.Received,
		})
	}
	document := object{
		"name": a.Name, "time_ns": a.Time.Nanoseconds(), "time_ps": a.Time, "messages": a.Messages, "bytes_sent": a.Bytes,
		"parts": parts, "busiest_links": links[:min(listed, len(links))], "busiest_ranks": ranks,
		"links": links, "link_classes": a.linkClasses(), "ports": a.ports(),
	}
	if len(a.Bound) > 0 {
		document["lower_bound"] = object{"time_ns": a.Bound.Time().Nanoseconds(), "ratio": a.distance(), "terms": terms}
	}
	if withPath {
		for _, s := range a.Path {
			path = append(path, object{
				"cause": s.Cause.String(), "start_ps": s.Start, "end_ps": s.End,
				"rank": s.Rank, "from": s.From, "to": s.To, "bytes": s.Bytes,
			})
		}
		document["path"] = path
	}
	return document
}

// A portLoad is what leaves a rank by one port: the links that no other rank shares.
type portLoad struct {
	Rank  int    `json:"rank"`
	Port  int    `json:"port"`
	Class string `json:"class"`
	Bytes int64  `json:"bytes"`
}

func (a *Account) ports() []portLoad {
	ports := []portLoad{}
	for _, r := range a.Ranks {
		for port, bytes := range r.sentBy {
			if bytes > 0 {
				ports = append(ports, portLoad{r.Rank, port, a.fabric.PortClass(port), bytes})
			}
		}
	}
	slices.SortStableFunc(ports, func(x, y portLoad) int { return cmp.Compare(x.Rank, y.Rank) })
	return ports
}

// A linkClass sums the links in use that do one job.
type linkClass struct {
	Class string  `json:"class"`
	Links int     `json:"links"`
	Bytes float64 `json:"bytes"` // all hops together may pass 2^63
	// Load is that of the busiest.
	Load float64 `json:"busiest_load"`
}

// linkClasses returns the classes in the order of their busiest links.
func (a *Account) linkClasses() []linkClass {
	classes := []linkClass{}
	places := map[string]int{}
	for _, l := range a.Links {
		if _, known := places[l.Class]; !known {
			places[l.Class] = len(classes)
			classes = append(classes, linkClass{Class: l.Class, Load: a.Load(l)})
		}
		c := &classes[places[l.Class]]
		c.Links++
		c.Bytes += float64(l.Bytes)
	}
	return classes
}
