package sim

// Eagerly returns options with which even a small call uses its symmetry.
func Eagerly(o Options) Options {
	o.eager = true
	return o
}
