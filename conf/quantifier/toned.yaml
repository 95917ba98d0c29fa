_target_: sqdl.quantifiers.methods.toned.Toned
gain: 1.2
shrinkage: 25.0
