_target_: sklearn.ensemble.AdaBoostClassifier
n_estimators: 100
learning_rate: 1.0
