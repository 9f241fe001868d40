package packed

import (
	"fmt"
	"sync"
)

// Channels numbers the tags of one simulation, for all of its sources. Tag 0 is channel 0.
type Channels struct {
	mutex   sync.Mutex
	numbers map[int64]uint32
	tags    []int64
}

func (c *Channels) number(tag int64) uint32 {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if _, ok := c.numbers[tag]; !ok {
		if len(c.tags) == maxChannel {
			panic(fmt.Sprintf("more than %d channels in one program; reuse channel keys", maxChannel))
		}
		if c.numbers == nil {
			c.numbers = map[int64]uint32{}
		}
		c.tags = append(c.tags, tag)
		c.numbers[tag] = uint32(len(c.tags))
	}
	return c.numbers[tag]
}

// Tag returns the tag of a channel, once no source runs any more.
func (c *Channels) Tag(channel uint32) int64 {
	if channel == 0 {
		return 0
	}
	return c.tags[channel-1]
}

// Channel returns the small number that stands for tag.
func (s *Source) Channel(tag int64) uint32 {
	if tag == 0 {
		return 0
	}
	id, ok := s.known[tag]
	if !ok {
		if s.known == nil {
			s.known = map[int64]uint32{}
		}
		id = s.Channels.number(tag)
		s.known[tag] = id
	}
	return id
}
