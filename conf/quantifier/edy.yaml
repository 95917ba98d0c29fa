_target_: sqdl.quantifiers.methods.distances.EDy
