_target_: sqdl.models.estimators.NaiveBayes
alpha: 0.3
