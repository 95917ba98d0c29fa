_target_: sklearn.ensemble.RandomForestClassifier
n_estimators: 100
max_depth: null
min_samples_leaf: 2
class_weight: balanced
