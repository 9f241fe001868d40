package tune

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
)

// This file says what to time in the real library: what a fit needs, or the finalists of a tuning.

// PingPong is the Collective of the trial that times single messages.
const PingPong = "latency"

// A Trial is one algorithm to time, with the variables under which the library runs it.
type Trial struct {
	Collective string
	// Label names it in the catalogue, and Forced in the library's terms; that is "default" for its own choice.
	Label, Forced string
	Variables     []Variable
	Teams         []TrialTeam
}

// A TrialTeam is a team, and the bytes of the counts to time on it.
type TrialTeam struct {
	// Ranks is 0 for a few teams that suit the job, and PerNode is 0 for full nodes.
	Ranks, PerNode int
	Cyclic         bool
	// MostRanks limits the teams that suit the job. On them, a count needs LeastElements for each rank.
	MostRanks, LeastElements int
	Sizes                    []int
}

const ownForcing = "default"

// A sample is an algorithm whose times tell a fit something.
type sample struct {
	kind coll.Collective
	// name and called are those of its offer.
	name, called string
	settings     coll.Settings
	// quadratic is set if its messages grow with the square of the team, and cuts if it needs a count for each rank.
	quadratic, cuts bool
}

// A fit simulates every row many times, which limits the teams.
const (
	mostSampledRanks   = 512
	mostQuadraticRanks = 64
)

// Survey returns the trials that a machine can be fitted to. Without teams or sizes, it takes some that suit any job.
func (l *Library) Survey(registry *coll.Registry, teams, sizes []int) ([]Trial, error) {
	every, some := sizes, sizes
	for size := 4; sizes == nil && size <= 16<<20; size *= 2 {
		every = append(every, size)
	}
	for size := 8; sizes == nil && size <= l.largestSample; size *= 4 {
		some = append(some, size)
	}
	var trials []Trial
	if l.Memory == coll.Host { // between GPUs, a team of two tells more than a send does
		// UCC has no send, so there a bcast to one other rank carries the message.
		pair := l.force(&offer{name: "knomial"}, coll.Bcast, nil, nil)
		trials = append(trials, Trial{Collective: PingPong, Variables: pair, Teams: []TrialTeam{{Sizes: every}}})
	}
	for _, x := range l.samples {
		trial, err := l.sampleTrial(registry, &x)
		if err != nil {
			return nil, err
		}
		team := TrialTeam{MostRanks: mostSampledRanks, Sizes: some}
		if x.quadratic {
			team.MostRanks = mostQuadraticRanks
		}
		if x.cuts {
			team.LeastElements = 2
		}
		if !x.kind.HasData() {
			team.Sizes = []int{0}
		}
		if teams == nil {
			trial.Teams = []TrialTeam{team}
		}
		for _, ranks := range teams {
			tooShort := func(size int) bool { return size < 4*team.LeastElements*ranks }
			if kept := slices.DeleteFunc(slices.Clone(team.Sizes), tooShort); len(kept) > 0 {
				trial.Teams = append(trial.Teams, TrialTeam{Ranks: ranks, Sizes: kept})
			}
		}
		if trial.Teams != nil {
			trials = append(trials, trial)
		}
	}
	return trials, nil
}

func (l *Library) sampleTrial(registry *coll.Registry, x *sample) (Trial, error) {
	offers := l.offers[x.kind]
	o := &offers[slices.IndexFunc(offers, func(o offer) bool {
		return o.name == x.name && (x.called == "" || o.called == x.called)
	})]
	if _, err := registry.Find(x.kind, o.name); err != nil {
		return Trial{}, err
	}
	name := o.name
	if radix := x.settings["radix"]; radix != 0 {
		name += fmt.Sprint(":radix=", radix)
	} else if x.called != "" {
		name += ":proto=" + x.called
	}
	variables := l.force(o, x.kind, merged(o.fixed, x.settings), nil)
	return Trial{Collective: x.kind.String(), Label: name, Forced: o.forcedName(), Variables: variables}, nil
}

func (o *offer) forcedName() string {
	switch {
	case o.id != 0:
		return o.called
	case o.called == ownChoice:
		return "tuned"
	case o.called != "":
		return o.name + "/" + o.called
	}
	return o.name
}

// runnersUp is how many algorithms are timed at a size beside the default. None may be
// predicted to be more than hopeless times slower than that.
const (
	runnersUp = 2
	hopeless  = 1.5
)

// A finalist is a program, and the offer that runs it.
type finalist struct {
	*offer
	program *coll.Program
}

// addTrials adds the library's default at every sample, and each finalist at the samples around its sizes.
func (s *search) addTrials(r *Result) error {
	for _, t := range s.teams {
		shape, err := trialTeam(&t.base)
		if err != nil {
			return err
		}
		sizes := slices.Clone(t.samples)
		if s.sizes[0] <= 8 {
			sizes = ascending(append(sizes, t.unit))
		}
		for _, size := range sizes {
			at := point{t, size}
			r.addTrial(Trial{Collective: s.kind.String(), Label: s.defaultName(at), Forced: ownForcing}, shape, at)
		}
		spots := slices.Clone(sizes)
		for _, x := range s.ranges(t) {
			if x.Tuned && x.From > sizes[0] && x.From < slices.Max(sizes) {
				spots = append(spots, x.From)
			}
		}
		found := make([][]finalist, len(spots))
		s.each(len(spots), func(i int) { found[i] = s.contenders(point{t, spots[i]}) })
		for i, spot := range spots {
			next, exact := slices.BinarySearch(sizes, spot)
			around := sizes[max(0, next-1) : next+1]
			if exact {
				around = sizes[max(0, next-1):min(next+2, len(sizes))]
			}
			if s.oneRule(t) != "" {
				around = sizes
			}
			for _, f := range found[i] {
				for _, size := range around {
					s.addFinalist(r, f, shape, point{t, size})
				}
			}
		}
	}
	return nil
}

// addFinalist adds a finalist at one size, if it is still itself there and a rule could select it.
func (s *search) addFinalist(r *Result, f finalist, shape TrialTeam, at point) {
	offered := s.offered(f.offer, at, nil)
	if f.called == ownChoice { // it stands for another algorithm at each size
		f.program = offered
	}
	if f.program == nil || offered == nil && f.name != s.Library.own(s, at.call()).name {
		return
	}
	part := &f.program.Parts()[0]
	variant := s.variant(s.bind(part.Algorithm, at.call(), part.Settings))
	if variant != s.variant(f.program) || variant == s.variant(s.baseline(at)) {
		return
	}
	settings := merged(part.Settings)
	if param, err := part.Algorithm.Param("radix"); err == nil && param.Choices == nil {
		settings["radix"] = min(part.Params.Int("radix"), part.Call.Ranks)
	}
	trial := Trial{Collective: s.kind.String(), Label: label(f.program), Forced: f.forcedName()}
	trial.Variables = s.Library.force(f.offer, s.kind, settings, r.Variables)
	r.addTrial(trial, shape, at)
}

// contenders returns what the tuning runs at a point and the next best, but not what the library runs anyway.
func (s *search) contenders(at point) (all []finalist) {
	base := s.baseline(at)
	isNew := func(p *coll.Program) bool {
		return p != nil && s.variant(p) != s.variant(base) &&
			!slices.ContainsFunc(all, func(f finalist) bool { return s.variant(f.program) == s.variant(p) })
	}
	if o, p, _ := s.chosen(at); isNew(p) {
		all = append(all, finalist{cmp.Or(o, s.Library.own(s, at.call())), p})
	}
	for len(all) < runnersUp {
		var best finalist
		least := s.time(base) * hopeless
		for i := range s.offers {
			if p := s.offered(&s.offers[i], at, nil); isNew(p) && s.within(p, least) < least {
				best = finalist{&s.offers[i], p}
				least = s.time(p)
			}
		}
		if best.program == nil {
			break
		}
		all = append(all, best)
	}
	return all
}

// defaultName returns the catalogue's name for what the library does without settings.
func (s *search) defaultName(at point) string {
	if s.Library.own(s, at.call()).name == ompiHan {
		return ompiHan
	}
	return s.Library.Default
}

func trialTeam(call *coll.Call) (TrialTeam, error) {
	t := TrialTeam{Ranks: call.Ranks, PerNode: 1}
	if call.Nodes == nil {
		return t, nil
	}
	_, onNode := levels(call)
	t.PerNode = slices.Max(onNode)
	t.Cyclic = !slices.Equal(call.Nodes, coll.BlockNodes(t.Ranks, t.PerNode))
	if t.Cyclic && !slices.Equal(call.Nodes, coll.CyclicNodes(t.Ranks, t.PerNode)) {
		return t, errors.New("a job can place its ranks only in blocks or in turn: give the placement block or cyclic")
	}
	return t, nil
}

// addTrial adds one point to the trial that is like a given one.
func (r *Result) addTrial(like Trial, shape TrialTeam, at point) {
	i := slices.IndexFunc(r.Trials, func(t Trial) bool {
		return t.Collective == like.Collective && t.Label == like.Label && t.Forced == like.Forced
	})
	if i < 0 {
		i = len(r.Trials)
		r.Trials = append(r.Trials, like)
	}
	trial := &r.Trials[i]
	if n := len(trial.Teams); n == 0 || trial.Teams[n-1].Ranks != shape.Ranks {
		trial.Teams = append(trial.Teams, shape)
	}
	team := &trial.Teams[len(trial.Teams)-1]
	team.Sizes = ascending(append(team.Sizes, bytesOf(at.call())))
}
