_target_: sqdl.quantifiers.methods.ordinal_tree.OQT
C: 3.0
