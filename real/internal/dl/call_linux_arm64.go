//go:build !nopurego

package dl

func (c *Caller) call(n int) uintptr { return c.callPortably(n) }
