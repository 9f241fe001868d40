package sim

import (
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// A request is a send or receive in progress, or a message that waits for its receive.
type request struct {
	opID
	bytes int64
	// time is when the CPU may take an unexpected message.
	time        model.Time
	peer        int32
	channel     uint32
	next        int32 // in a mailbox, or among the free
	other       int32 // the request at the other end, and at last the transit of the data
	stage       stage
	flags       packed.Flags
	partial     bool      // it stands for a part of the data that is not the last
	named       coll.Port // by the class of a send
	fresh       bool      // its data is pulled, and was written during the call
	opposed     bool      // its data meets a message the other way
	interleaved bool      // its data needs no turn
	turn        uint32    // of a send: its place among its rank's rendezvous, or if it is pulled, its buffer
}

// A mailbox is a list of requests, oldest first. One that has to be searched
// far is moved to the index; its tail is then indexed, and its head a count.
type mailbox struct{ head, tail int32 }

const (
	indexed = -1
	// farthest is how many requests a search passes before it builds an index.
	farthest = 16
)

type mailKey struct {
	rank, peer int32
	channel    uint32
	posted     bool
}

// requests is the arena of requests, in which 0 stands for none, and matches them.
type requests struct {
	all     []request
	free    int32
	waiting int // in mailboxes
	index   map[mailKey]mailbox
}

// add returns a request that has only these fields set. It may move the arena,
// so pointers into it do not outlive a call.
func (rs *requests) add(t opID, peer int32, channel uint32, bytes int64) (int32, *request) {
	id := rs.free
	if id == 0 {
		id, rs.all = int32(len(rs.all)), extend(rs.all, 1)
	}
	q := &rs.all[id]
	rs.free = q.next
	*q = request{}
	q.opID = t
	q.peer = peer
	q.channel = channel
	q.bytes = bytes
	return id, q
}

func (rs *requests) remove(id int32) { rs.all[id].next, rs.free = rs.free, id }

// put files a request in one of rank r's mailboxes.
func (rs *requests) put(box *mailbox, r int32, posted bool, id int32) {
	rs.waiting++
	if box.tail == indexed {
		rs.putIndexed(box, r, posted, id)
	} else {
		rs.link(box, id)
	}
}

func (rs *requests) link(box *mailbox, id int32) {
	if box.head == 0 {
		box.head = id
	} else {
		rs.all[box.tail].next = id
	}
	box.tail, rs.all[id].next = id, 0
}

func (rs *requests) putIndexed(box *mailbox, r int32, posted bool, id int32) {
	key := mailKey{r, rs.all[id].peer, rs.all[id].channel, posted}
	list := rs.index[key]
	rs.link(&list, id)
	rs.index[key] = list
	box.head++
}

// take removes and returns the oldest request for a peer and channel, or 0.
func (rs *requests) take(box *mailbox, r int32, posted bool, peer int32, channel uint32) int32 {
	if box.head == 0 {
		return 0
	}
	return rs.search(box, mailKey{r, peer, channel, posted})
}

func (rs *requests) search(box *mailbox, key mailKey) int32 {
	if box.tail == indexed {
		return rs.takeIndexed(box, key)
	}
	link, before := &box.head, int32(0)
	for range farthest {
		id := *link
		if id == 0 {
			return 0
		}
		q := &rs.all[id]
		if q.peer == key.peer && q.channel == key.channel {
			*link = q.next
			if q.next == 0 {
				box.tail = before
			}
			rs.waiting--
			return id
		}
		link, before = &q.next, id
	}
	if rs.index == nil {
		rs.index = map[mailKey]mailbox{}
	}
	id := box.head
	*box = mailbox{tail: indexed}
	for id != 0 {
		next := rs.all[id].next
		rs.putIndexed(box, key.rank, key.posted, id)
		id = next
	}
	return rs.takeIndexed(box, key)
}

func (rs *requests) takeIndexed(box *mailbox, key mailKey) int32 {
	list := rs.index[key]
	id := list.head
	if id == 0 {
		return 0
	}
	if list.head = rs.all[id].next; list.head == 0 {
		delete(rs.index, key)
	} else {
		rs.index[key] = list
	}
	box.head--
	if box.head == 0 {
		box.tail = 0
	}
	rs.waiting--
	return id
}
