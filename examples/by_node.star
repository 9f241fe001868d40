# An allreduce from built-in steps: within each node, among the leaders, and back.

reduce = builtin("reduce", "knomial", {"radix": 8})
allreduce = builtin("allreduce", "ring")
bcast = builtin("bcast", "knomial", {"radix": 8})

def run(c, a):
    node = c.node()
    reduce(node, dst = a.dst, src = a.src)
    if node.rank == 0:
        allreduce(c.rail(), dst = a.dst, src = a.dst)
        if a.op == "avg":
            c.divide(a.dst, c.size)
    bcast(node, dst = a.dst)

algorithm("allreduce", run, identical = True, uses_placement = True)
