package goal

// labels finds the operations of a block by their labels. Generators count
// theirs up as l0, l1, ..., and those need no hashing.
type labels struct {
	counted []int32 // by number: the operation plus 1
	others  map[string]int32
}

// number returns n for the label "l<n>", and otherwise -1.
func number(label []byte) int {
	if len(label) < 2 || len(label) > 9 || label[0] != 'l' || label[1] == '0' && len(label) > 2 {
		return -1
	}
	n := 0
	for _, c := range label[1:] {
		if c-'0' > 9 {
			return -1
		}
		n = 10*n + int(c-'0')
	}
	return n
}

func (l *labels) find(label []byte) (op int32, ok bool) {
	if n := number(label); uint(n) < uint(len(l.counted)) && l.counted[n] != 0 {
		return l.counted[n] - 1, true
	}
	op, ok = l.others[string(label)]
	return op, ok
}

// declare names an operation, unless the label is taken.
func (l *labels) declare(label []byte, op int32) {
	if _, taken := l.find(label); taken {
		return
	}
	if n := number(label); n >= 0 && n < 2*int(op)+16 {
		for len(l.counted) <= n {
			l.counted = append(l.counted, 0)
		}
		l.counted[n] = op + 1
		return
	}
	if l.others == nil {
		l.others = map[string]int32{}
	}
	l.others[string(label)] = op
}

// reset starts a new block.
func (l *labels) reset() {
	l.counted = l.counted[:0]
	if len(l.others) > 0 {
		l.others = make(map[string]int32, len(l.others))
	}
}
