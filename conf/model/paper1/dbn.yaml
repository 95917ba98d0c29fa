defaults: [/model/dbn@_here_, _self_]
hidden_sizes: [300, 300, 300]
optimizer: rmsprop
lr: 0.001
schedule: adaptive
weight_decay: 0.00016 # L2 of 0.01 per batch of 64, as scikit-learn scales it
