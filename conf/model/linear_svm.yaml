_target_: sklearn.svm.LinearSVC
C: 0.2
class_weight: null
dual: false
tol: 0.001
