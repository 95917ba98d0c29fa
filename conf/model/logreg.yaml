_target_: sklearn.linear_model.LogisticRegression
C: 1.5
class_weight: null
solver: newton-cg
tol: 0.0001
