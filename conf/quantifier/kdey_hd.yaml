_target_: sqdl.quantifiers.methods.distances.KDEyHD
bandwidth: 0.1
points: 1024 # of the integral, for each class
