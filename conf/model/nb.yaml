_target_: sqdl.models.estimators.NaiveBayes
alpha: 0.3
var_smoothing: 0.1 # for dense features
