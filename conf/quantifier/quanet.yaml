_target_: sqdl.quantifiers.methods.quanet.QuaNet
hidden_size: 32
length: 25
steps: 300
lr: 0.003
