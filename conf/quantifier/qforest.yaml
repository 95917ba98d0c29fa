_target_: sqdl.quantifiers.methods.trees.QForest
trees: 30
column_share: 0.5
criterion: cqb # or eb
columns: 200
bins: 8
