_target_: sqdl.quantifiers.methods.distances.KDEyCS
bandwidth: 0.1
