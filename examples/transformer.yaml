# One training step of a small transformer on 8 nodes of 8 GPUs:
#
#   collsim sim examples/transformer.yaml --machine h100
#
# It has 4 layers of width 4096, and 2 microbatches of 2048 tokens. Each node holds one
# pipeline stage of 2 layers for one of 4 copies of the model.
#
#   activations                2048 × 4096 × 2 bytes = 16 MiB
#   a GPU's part of a layer    12 × 4096² / 8 × 2 bytes = 48 MiB
#
# The times of the computations are estimates, at about 500 TFLOP/s. Put in your own.
format: collsim-workload
version: 1
mesh: [tensor: 8, data: 4, pipeline: 2]
dtype: bfloat16
steps:
  # Forward: each microbatch passes through the stages.
  - repeat: 2
    for_each: pipeline
    steps:
      - repeat: 2
        steps:
          - {name: attention, compute: 90us, after: activations}
          - &sum {name: forward sum, collective: allreduce, over: tensor, size: 16MiB}
          - {name: mlp, compute: 140us}
          - *sum
      - {name: activations, send: pipeline, size: 16MiB, background: true}

  # Backward, for all microbatches but the last.
  - repeat: 1
    for_each: pipeline
    reverse: true
    steps:
      - repeat: 2
        steps:
          - &layer
            steps:
              - {name: mlp backward, compute: 280us, after: errors}
              - &back {name: backward sum, collective: allreduce, over: tensor, size: 16MiB}
              - {name: attention backward, compute: 180us}
              - *back
      - &errors {name: errors, send: pipeline, to: previous, size: 16MiB, background: true}

  # In the last one, each layer's gradients are summed while the next layer computes.
  - for_each: pipeline
    reverse: true
    steps:
      - repeat: 2
        steps:
          - *layer
          - {name: gradients, collective: allreduce, over: data, size: 48MiB, background: true}
      - *errors

  - {name: optimizer, compute: 500us, after: gradients}
