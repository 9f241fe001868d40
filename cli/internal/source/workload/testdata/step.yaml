format: collsim-workload
version: 1
mesh: [tensor: 2, data: 2, pipeline: 2]
dtype: float16
steps:
  - repeat: 3
    for_each: pipeline
    steps:
      - name: layer
        compute: 1.5ms
      - name: sum
        collective: allreduce
        over: tensor
        size: 65536
        algorithm: ring
      - {name: pass, send: pipeline, size: 4KiB}
  - name: gradients
    collective: reduce_scatter
    over: [tensor, data]
    size: 1MiB
    background: true
  - {name: loss, compute: 20us, where: {pipeline: last}}
  - {name: update, compute: 100us, after: [gradients]}
