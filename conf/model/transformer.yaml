_target_: sqdl.models.transformer.Transformer
trained_layers: null # the top ones; null trains all
dropout: 0.1
batch_size: 32
optimizer: adamw
lr: 0.0001
weight_decay: 0.01
schedule: linear
balance: 0.0
max_epochs: 3
