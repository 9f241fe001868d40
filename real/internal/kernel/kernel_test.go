package kernel

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
)

func supported(visit func(d coll.DType, op coll.Operator)) {
	for d := range coll.DType(len(coll.DTypeNames())) {
		for op := range coll.Avg {
			if Supports(d, op) == nil {
				visit(d, op)
			}
		}
	}
}

// noise returns random elements, many of them 0. It has no NaN, since which
// of two a sum passes on is up to the compiler.
func noise(random *rand.Rand, d coll.DType, n int) []byte {
	b := make([]byte, n*d.Size())
	for element := range slices.Chunk(b, d.Size()) {
		for again := random.IntN(4) > 0; again; again = Format(d, element) == "NaN" {
			for i := range element {
				element[i] = byte(random.Uint32())
			}
		}
	}
	return b
}

func TestVectorsEqualPortableCode(t *testing.T) {
	if widest() == 0 {
		t.Skip("this processor has no AVX2")
	}
	random := rand.New(rand.NewPCG(1, 2))
	supported(func(d coll.DType, op coll.Operator) {
		portable, size := types[d].reduce(op), d.Size()
		for width := 256; width <= widest(); width *= 2 {
			for _, n := range []int{0, 1, 15, 16, 31, 32, 33, 64, 333} {
				a, b := noise(random, d, n+1)[size:], noise(random, d, n) // a is not aligned
				want := noise(random, d, n+2)
				got, inPlace := bytes.Clone(want), bytes.Clone(a)
				portable(want[size:][:n*size], a, b)
				vectorised(width, d, op, portable)(got[size:][:n*size], a, b)
				vectorised(width, d, op, portable)(inPlace, inPlace, b)
				if !bytes.Equal(got, want) || !bytes.Equal(inPlace, want[size:][:n*size]) {
					t.Errorf("%v of %d %v differs in %d-bit vectors", op, n, d, width)
				}
				got, want = bytes.Clone(a), bytes.Clone(a)
				types[d].divide(want, 7)
				types[d].divide(got[divideVectors(width, d, got, 7):], 7)
				if !bytes.Equal(got, want) {
					t.Errorf("dividing %d %v differs in %d-bit vectors", n, d, width)
				}
			}
		}
	})
}

func TestSmallNumbers(t *testing.T) {
	want := map[coll.Operator][]int64{
		coll.Sum: {18, 5, 0}, coll.Prod: {72, 0, 0}, coll.Min: {6, 0, 0}, coll.Max: {12, 5, 0},
		coll.BAnd: {4, 0, 0}, coll.BOr: {14, 5, 0}, coll.BXor: {10, 5, 0},
		coll.LAnd: {1, 0, 0}, coll.LOr: {1, 1, 0}, coll.LXor: {0, 1, 0},
	}
	supported(func(d coll.DType, op coll.Operator) {
		encode := func(values ...int64) []byte {
			b := make([]byte, len(values)*d.Size())
			Encode(d, b, values)
			return b
		}
		got := encode(9, 9, 9)
		Reduce(d, op)(got, encode(12, 0, 0), encode(6, 5, 0))
		if !bytes.Equal(got, encode(want[op]...)) {
			t.Errorf("%v of %v gives %x", op, d, got)
		}
		got = encode(pick[int64](ClassOf(d) == Unsigned, 21, -21))
		Divide(d, got, 3)
		if Format(d, got) != pick(ClassOf(d) == Unsigned, "7", "-7") {
			t.Errorf("21/3 in %v is %s", d, Format(d, got))
		}
	})
}

func TestBFloat16RoundsToEven(t *testing.T) {
	for f, want := range map[float32]float32{257: 256, 259: 260, 257.5: 258, math.MaxFloat32: float32(math.Inf(1))} {
		if got := widenBrain(narrowBrain(f)); got != want {
			t.Errorf("%v becomes %v, not %v", f, got, want)
		}
	}
}

func apply(d coll.DType, op coll.Operator, a, b wide) wide {
	s := make([]byte, 32)
	view[wide](s)[0], view[wide](s)[1] = a, b
	if op == coll.Avg {
		Divide(d, s[:16], divisor(b))
	} else {
		Reduce(d, op)(s[:16], s[:16], s[16:])
	}
	return view[wide](s)[0]
}

func divisor(b wide) int64 { return int64(b.lo>>1>>(b.hi%63)) | 1 }

func TestInt128AgainstBig(t *testing.T) {
	random, modulus := rand.New(rand.NewPCG(3, 4)), new(big.Int).Lsh(big.NewInt(1), 128)
	for i := range 4000 {
		d := pick(i%2 == 0, coll.Int128, coll.Uint128)
		exact := func(w wide) *big.Int {
			return pick(d == coll.Int128 && int64(w.hi) < 0, new(big.Int).Sub(w.big(), modulus), w.big())
		}
		a, b := wide{random.Uint64(), random.Uint64()}, wide{random.Uint64(), random.Uint64()}
		x, y := exact(a), exact(b)
		for op, want := range map[coll.Operator]*big.Int{
			coll.Sum: new(big.Int).Add(x, y), coll.Prod: new(big.Int).Mul(x, y),
			coll.Avg: new(big.Int).Quo(x, big.NewInt(divisor(b))),
			coll.Min: pick(x.Cmp(y) < 0, x, y), coll.Max: pick(x.Cmp(y) > 0, x, y),
		} {
			if got := apply(d, op, a, b).big(); got.Cmp(new(big.Int).Mod(want, modulus)) != 0 {
				t.Fatalf("%v of %v and %v in %v is %v", op, x, y, d, got)
			}
		}
	}
}

func TestFloat128AgainstBig(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	draw := func() wide { // with few digits at times, for ties and cancellation
		digits := wide{random.Uint64(), random.Uint64() >> 16}
		drop := pick(random.IntN(2) == 0, 0, random.IntN(112))
		digits = digits.right(drop).left(drop)
		return wide{digits.lo, digits.hi | uint64(quadBias+random.IntN(1<<random.IntN(9)))<<48 | random.Uint64()&quadSign}
	}
	exact := func(q wide) *big.Float {
		if q == (wide{}) {
			return new(big.Float)
		}
		f := new(big.Float).SetInt(wide{q.lo, q.hi&(1<<48-1) | 1<<48}.big())
		f.SetMantExp(f, int(q.hi>>48&quadTop)-quadBias-quadFraction)
		return pick(q.hi&quadSign != 0, new(big.Float).Neg(f), f)
	}
	result := func() *big.Float { return new(big.Float).SetPrec(113) }
	for range 20000 {
		a, b := draw(), draw()
		x, y := exact(a), exact(b)
		for op, want := range map[coll.Operator]*big.Float{
			coll.Sum: result().Add(x, y), coll.Prod: result().Mul(x, y),
			coll.Avg: result().Quo(x, new(big.Float).SetInt64(divisor(b))),
			coll.Min: pick(x.Cmp(y) < 0, x, y), coll.Max: pick(x.Cmp(y) > 0, x, y),
		} {
			if got := exact(apply(coll.Float128, op, a, b)); got.Cmp(want) != 0 {
				t.Fatalf("%v of %v and %v is %v, not %v", op, x, y, got, want)
			}
		}
	}
	inf := special(math.Inf(1))
	huge := wide{hi: (quadTop - 1) << 48}
	tiny := wide{lo: 3}
	half := wide{hi: (quadBias - 1) << 48}
	for i, c := range [][2]wide{
		{addQuads(huge, huge), inf}, {addQuads(inf, special(math.Inf(-1))), special(math.NaN())},
		{multiplyQuads(inf, wide{}), special(math.NaN())},
		{addQuads(tiny, tiny), {lo: 6}}, {multiplyQuads(tiny, half), {lo: 2}}, {multiplyQuads(tiny, tiny), {}},
	} {
		if c[0] != c[1] {
			t.Errorf("edge case %d gives %x, not %x", i, c[0], c[1])
		}
	}
}
