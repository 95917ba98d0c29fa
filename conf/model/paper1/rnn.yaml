defaults: [/model/rnn@_here_, _self_]
hidden_size: 300
layers: 3
bidirectional: false
optimizer: rmsprop
lr: 0.001
schedule: adaptive
balance: 0.0
averaged_epochs: 0.0
hide_topics: false
weight_decay: 0.00016 # L2 of 0.01 per batch of 64, as scikit-learn scales it
