defaults: [/model/cnn_lstm@_here_, _self_]
filters: [300, 300, 300]
activation: tanh
pool_size: 3
hidden_size: 300
bidirectional: false
optimizer: rmsprop
lr: 0.001
schedule: adaptive
balance: 0.0
averaged_epochs: 0.0
hide_topics: false
weight_decay: 0.00016 # L2 of 0.01 per batch of 64, as scikit-learn scales it
