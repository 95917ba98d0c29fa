_target_: sklearn.neighbors.KNeighborsClassifier
n_neighbors: 15
metric: cosine
weights: distance
