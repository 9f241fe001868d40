package diff

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"sort"
	"strings"
)

// A value says how elements come from the ranks' inputs. The nil value is no data.
type value struct {
	// mark is the same for values that are the same, whatever the order and the grouping of their operands.
	mark uint64
	// a and b are the operands of a sum, or a is divided by divisor. Without a, it is the input of rank.
	a, b          *value
	divisor, rank int
}

var seed = maphash.MakeSeed()

func markOf(words ...uint64) uint64 {
	var all [5]uint64
	copy(all[:], words)
	return maphash.Comparable(seed, all)
}

// A run is consecutive elements of one value, from an offset in the inputs on.
type run struct {
	*value
	from, length int
}

func inputRun(rank, length int) run {
	return run{&value{mark: markOf(1, uint64(rank)), rank: rank}, 0, length}
}

// sum combines two runs of one length.
func sum(a, b run) run {
	if a.value == nil || b.value == nil {
		return run{length: a.length}
	}
	from := min(a.from, b.from)
	return run{&value{mark: shifted(a.mark, a.from-from) + shifted(b.mark, b.from-from), a: a.value, b: b.value},
		from, a.length}
}

// shifted returns the mark of a value whose elements lie further on: it is multiplied by a power of a constant.
func shifted(mark uint64, by int) uint64 {
	for factor := markOf(2) | 3; by > 0; by /= 2 {
		if by%2 == 1 {
			mark *= factor
		}
		factor *= factor
	}
	return mark
}

func (r run) divided(by int) run {
	if r.value != nil {
		r.value = &value{mark: r.mark * (markOf(3, uint64(by)) | 1), a: r.value, divisor: by}
	}
	return r
}

// part returns the elements from lo up to hi.
func (r run) part(lo, hi int) run {
	r.length = hi - lo
	if r.value != nil {
		r.from += lo
	}
	return r
}

func (r run) key() uint64 {
	if r.value == nil {
		return 0
	}
	return r.mark
}

// content is what a message or a range holds.
type content []run

// with appends a run, and joins it to the last if it continues that.
func (c content) with(r run) content {
	n := len(c)
	switch {
	case r.length <= 0:
	case n > 0 && c[n-1].key() == r.key() && (r.value == nil || c[n-1].from+c[n-1].length == r.from):
		c[n-1].length += r.length
	default:
		c = append(c, r)
	}
	return c
}

func (c content) mark() (mark uint64) {
	for _, r := range c {
		mark = markOf(mark, r.key(), uint64(r.from), uint64(r.length))
	}
	return mark
}

// combine sums two contents, element by element.
func combine(a, b content) (out content) {
	for len(a) > 0 && len(b) > 0 {
		n := min(a[0].length, b[0].length)
		out = out.with(sum(a[0].part(0, n), b[0].part(0, n)))
		a, b = a.after(n), b.after(n)
	}
	return out
}

// after drops some elements of the first run, in place.
func (c content) after(n int) content {
	if c[0].length == n {
		return c[1:]
	}
	c[0] = c[0].part(n, c[0].length)
	return c
}

// String writes the content as in "(r0+r1)[2:4], r3[0:1]".
func (c content) String() string {
	const most = 6
	var parts []string
	for _, r := range c[:min(len(c), most)] {
		if r.value == nil {
			parts = append(parts, fmt.Sprintf("%d elements that are not data", r.length))
		} else {
			parts = append(parts, fmt.Sprintf("%s[%d:%d]", r.formula(0), r.from, r.from+r.length))
		}
	}
	if len(c) > most {
		parts = append(parts, "...")
	}
	return cmp.Or(strings.Join(parts, ", "), "an empty message")
}

func (v *value) formula(depth int) string {
	switch {
	case v.a == nil:
		return fmt.Sprint("r", v.rank)
	case depth > 4:
		return "..."
	case v.b == nil:
		return fmt.Sprintf("(%s/%d)", v.a.formula(depth+1), v.divisor)
	}
	return "(" + v.a.formula(depth+1) + "+" + v.b.formula(depth+1) + ")"
}

// A buffer has the runs that were written, in the order of their places.
type buffer []placed

type placed struct {
	run
	at int
}

func (p placed) end() int { return p.at + p.length }

// between returns the indices of the runs that meet a range.
func (b buffer) between(lo, hi int) (first, last int) {
	return sort.Search(len(b), func(i int) bool { return b[i].end() > lo }),
		sort.Search(len(b), func(i int) bool { return b[i].at >= hi })
}

func (b buffer) read(lo, hi int) (c content) {
	first, last := b.between(lo, hi)
	for _, p := range b[first:max(first, last)] {
		c = c.with(run{length: p.at - lo})
		c = c.with(p.part(max(lo, p.at)-p.at, min(hi, p.end())-p.at))
		lo = p.end()
	}
	return c.with(run{length: hi - lo})
}

func (b buffer) written(lo int, c content) buffer {
	var fresh buffer
	hi := lo
	for _, r := range c {
		fresh = append(fresh, placed{r, hi})
		hi += r.length
	}
	if hi == lo {
		return b
	}
	first, last := b.between(lo, hi)
	if first < last && b[first].at < lo {
		fresh = slices.Insert(fresh, 0, placed{b[first].part(0, lo-b[first].at), b[first].at})
	}
	if first < last && b[last-1].end() > hi {
		p := b[last-1]
		fresh = append(fresh, placed{p.part(hi-p.at, p.length), hi})
	}
	return slices.Replace(b, first, last, fresh...)
}
