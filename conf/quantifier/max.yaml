_target_: sqdl.quantifiers.methods.thresholds.Max
