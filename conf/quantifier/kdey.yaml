_target_: sqdl.quantifiers.likelihood.Kdey
bandwidth: 0.1
