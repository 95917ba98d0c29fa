_target_: sqdl.quantifiers.methods.thresholds.MS2
