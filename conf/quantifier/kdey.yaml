_target_: sqdl.quantifiers.methods.likelihood.KDEy
bandwidth: 0.1
