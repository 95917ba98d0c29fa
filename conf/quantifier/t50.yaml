_target_: sqdl.quantifiers.methods.thresholds.T50
