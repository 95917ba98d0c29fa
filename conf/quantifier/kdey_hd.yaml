_target_: sqdl.quantifiers.methods.distances.KDEyHD
bandwidth: 0.1
points: 256 # of the integral, for each class
