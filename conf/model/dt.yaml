_target_: sklearn.tree.DecisionTreeClassifier
criterion: entropy
max_depth: 40
min_samples_leaf: 5
class_weight: null
