package fabric

import (
	"math"
	"slices"

	"github.com/collsim/collsim/model"
)

// Times are what one message costs on a path, apart from its latency and its gap.
type Times struct {
	// Rate is G at the message's size. The bytes after the first keep a port busy for Wire.
	Rate model.PerByte
	Wire model.Time
	// Send and Take are the slots of the sender's and the receiver's CPU, and
	// SendBytes and TakeBytes their parts that grow with the size.
	Send, SendBytes, Take, TakeBytes model.Time
	// Handover is from the start of the sender's slot until the first byte can leave.
	Handover model.Time
	// Stream is from the first byte's entering the receiver's port until its CPU may begin,
	// whose work then overlaps the coming of the rest.
	Stream model.Time
}

// Price sets the times of a message that has one of the path's pieces. It is not for data that is pulled.
func (p *Path) Price(t *Times, piece *model.Piece, bytes int64) {
	extra := max(bytes-1, 0)
	sending, taking := piece.ByteOverhead, piece.ByteOverhead
	t.Rate, t.Take = piece.ByteGap, piece.Overhead
	if p.Receive != nil {
		taking, t.Take = p.Receive.ByteOverhead, p.Receive.Overhead
	}
	if c := &p.BySize; c.Wire != nil || c.CPU != nil {
		factor := model.PerByte(c.CPU.At(bytes))
		sending, taking = sending*factor, taking*factor
		t.Rate *= model.PerByte(c.Wire.At(bytes))
	}
	if p.Rendezvous != model.Pushed && bytes > p.EagerLimit {
		sending, taking = 0, 0
	}
	t.Wire = t.Rate.For(extra)
	t.SendBytes = sending.For(extra)
	t.TakeBytes = taking.For(extra)
	t.Send = piece.Overhead + t.SendBytes
	t.Take += t.TakeBytes
	var first, last model.Time
	if p.Fragment > 0 {
		first, last = sending.For(min(extra, p.Fragment)), taking.For(min(extra, p.Fragment))
	}
	t.Handover = piece.Overhead + first
	t.Stream = max(0, max(t.Wire, t.SendBytes-first)-(t.TakeBytes-last))
	if c := p.BySize.Latency; c != nil {
		t.Stream += model.PerByte(c.At(bytes) - 1).For(int64(piece.Latency))
	}
}

// BulkNeedsCPU reports whether the data of a rendezvous costs a CPU anything for each byte as it passes a port.
func (p *Path) BulkNeedsCPU() bool {
	sending := slices.ContainsFunc(p.Pieces, func(piece model.Piece) bool { return piece.ByteOverhead > 0 })
	taking := p.Receive != nil && p.Receive.ByteOverhead > 0
	return p.EagerLimit != model.Unlimited && p.Rendezvous == model.Pushed && (sending || taking)
}

// Pulls reports whether the receiver of a message copies it from the sender's memory.
func (p *Path) Pulls(bytes int64) bool { return p.Rendezvous == model.Pulled && bytes > p.EagerLimit }

// PullRate returns what each byte of a pulled message costs if no other copy disturbs it.
func (p *Path) PullRate(bytes int64, fresh bool) model.PerByte {
	if fresh && p.Pull.Fresh > 0 {
		return p.Pull.Fresh * model.PerByte(p.BySize.Fresh.At(bytes))
	}
	return p.Pull.Copy * model.PerByte(p.BySize.Copy.At(bytes))
}

// TakeControl returns the receiver's slot for a request or a reply.
func (p *Path) TakeControl() model.Time {
	if p.Receive != nil {
		return p.Receive.Overhead
	}
	return p.Pieces[0].Overhead
}

// Handshake returns the time of a lone request or reply.
func (p *Path) Handshake() model.Time {
	return p.Pieces[0].Overhead + p.Pieces[0].Latency + p.TakeControl()
}

// Work returns how long a CPU takes to reduce or copy some bytes at one of the machine's rates.
func (f *Fabric) Work(rate model.PerByte, bytes int64) model.Time {
	if curve := f.Machine.WorkBySize; curve != nil {
		rate *= model.PerByte(curve.At(bytes))
	}
	return rate.For(bytes)
}

// grown returns a tier with the fixed costs that it has in this job.
func (f *Fabric) grown(t model.Tier, distance int) model.Tier {
	if t.Growth == 0 || distance == 0 || distance == f.outermost { // between nodes, see Reach
		return t
	}
	factor := model.PerByte(1 + float64(t.Growth*math.Log2(float64(max(f.fullest, 2))/2)))
	t.Pieces = slices.Clone(t.Pieces)
	for i := range t.Pieces {
		p := &t.Pieces[i]
		p.Latency, p.Overhead = factor.For(int64(p.Latency)), factor.For(int64(p.Overhead))
	}
	if t.Receive != nil {
		t.Receive = &model.Receiver{Overhead: factor.For(int64(t.Receive.Overhead)), ByteOverhead: t.Receive.ByteOverhead}
	}
	return t
}

// Reach returns what the distance between the nodes of two ranks adds to L. Schedulers
// number nodes as they are wired, so the number of switches between them grows with its logarithm.
func (f *Fabric) Reach(p *Path, from, to int32) model.Time {
	if p.Growth == 0 || p.distance != f.outermost {
		return 0
	}
	return p.reach(f.Nodes[from] - f.Nodes[to])
}

func (p *Path) reach(apart int) model.Time {
	return model.PerByte(p.Growth * math.Log2(math.Abs(float64(apart)))).For(int64(p.Pieces[0].Latency))
}

// LeastTaking returns the least that a byte costs its receiver's CPU, however the data is cut into messages.
func (p *Path) LeastTaking() model.PerByte {
	if p.Receive == nil || p.Rendezvous == model.RDMA {
		return 0
	}
	least := p.Receive.ByteOverhead * model.PerByte(p.BySize.CPU.Least())
	if p.Rendezvous == model.Pulled {
		least = min(least, p.Pull.Copy*model.PerByte(p.BySize.Copy.Least()))
		if p.Pull.Fresh > 0 {
			least = min(least, p.Pull.Fresh*model.PerByte(p.BySize.Fresh.Least()))
		}
	}
	const rounding = 3 // o has to pay for that, and for the first byte
	return max(0, min(least, model.PerByte(p.Receive.Overhead)-rounding))
}

// cheapest returns the least that a piece costs either end at any size.
func (p *Path) cheapest(piece model.Piece) model.Piece {
	if p.Receive != nil {
		piece.Overhead = min(piece.Overhead, p.Receive.Overhead)
		piece.ByteOverhead = min(piece.ByteOverhead, p.Receive.ByteOverhead)
	}
	piece.ByteGap *= model.PerByte(p.BySize.Wire.Least())
	piece.ByteOverhead *= model.PerByte(p.BySize.CPU.Least())
	if p.Rendezvous != model.Pushed {
		piece.ByteOverhead = 0
	}
	if p.Rendezvous == model.Pulled { // such data passes no port
		piece.ByteGap, piece.Gap = 0, 0
	}
	return piece
}
